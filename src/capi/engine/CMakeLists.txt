# libtrivet.so: the engine behind the C API of trivet/trivet.h.

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(trivet_api SHARED ${sources})
add_library(Trivet::trivet ALIAS trivet_api)
set_target_properties(trivet_api PROPERTIES
  OUTPUT_NAME trivet
  VERSION ${PROJECT_VERSION}
  SOVERSION 0
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
  SKIP_BUILD_RPATH ON
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_include_directories(trivet_api PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_definitions(trivet_api PRIVATE TRIVET_VERSION="${PROJECT_VERSION}")
trivet_optimize_lightly(trivet_api)
target_link_libraries(trivet_api PRIVATE trivet_generation trivet_serving)
# It is never unloaded, because its modules stay and log through it.
target_link_options(trivet_api PRIVATE
  LINKER:--no-undefined,-z,nodelete,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
add_dependencies(trivet_api trivet_backends)
