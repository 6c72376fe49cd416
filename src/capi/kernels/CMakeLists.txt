# The kernel library: kernels/libtrivet-kernels.so, and beside it the modules that each backend adds.

set(TRIVET_LIBRARY_DIR ${PROJECT_BINARY_DIR}/kernels CACHE INTERNAL "")
file(MAKE_DIRECTORY ${TRIVET_LIBRARY_DIR})

# Builds the library and every module, and none of the engine's other kernels.
add_custom_target(trivet_kernel_library)

add_library(trivet_library_interface INTERFACE)
target_include_directories(trivet_library_interface INTERFACE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(trivet_library_interface INTERFACE trivet_device)

# trivet_library_file(TARGET NAME): makes the target kernels/libNAME.so.
function(trivet_library_file target name)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY ${TRIVET_LIBRARY_DIR})
  target_link_libraries(${target} PRIVATE trivet_library_interface)
  target_link_options(${target} PRIVATE LINKER:--no-undefined,--as-needed)
  add_dependencies(trivet_kernel_library ${target})
endfunction()

# trivet_library_module(NAME sources...): the target trivet_library_NAME, which is libtrivet-kernels-NAME.so.
function(trivet_library_module name)
  add_library(trivet_library_${name} MODULE ${ARGN})
  trivet_library_file(trivet_library_${name} trivet-kernels-${name})
endfunction()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(trivet_library SHARED ${sources})
add_library(Trivet::kernels ALIAS trivet_library)
target_include_directories(trivet_library INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
trivet_library_file(trivet_library trivet-kernels)
