# The three kinds of target: layers, backend modules and test programs.

set(TRIVET_BACKEND_DIR ${PROJECT_BINARY_DIR}/backends)

# Builds every backend module. Programs load them at run time, so nothing links to them.
add_custom_target(trivet_backends)

# trivet_layer(NAME libraries...): the static library trivet_NAME, from the sources under this folder. A
# subfolder with a CMakeLists.txt is a layer of its own.
function(trivet_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  file(GLOB inner_layers */CMakeLists.txt)
  foreach(inner IN LISTS inner_layers)
    cmake_path(GET inner PARENT_PATH folder)
    file(GLOB_RECURSE inner_sources ${folder}/*.cpp)
    list(REMOVE_ITEM sources ${inner_sources})
  endforeach()
  add_library(trivet_${name} STATIC ${sources})
  target_link_libraries(trivet_${name} PUBLIC ${ARGN})
endfunction()

# trivet_optimize_lightly(TARGET): for code that is not hot, which then compiles in about two thirds of the time.
function(trivet_optimize_lightly target)
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O1>)
endfunction()

# trivet_backend(NAME sources...): the target trivet_NAME, which is backends/libtrivet-NAME.so.
function(trivet_backend name)
  add_library(trivet_${name} MODULE ${ARGN})
  set_target_properties(trivet_${name} PROPERTIES
    OUTPUT_NAME trivet-${name}
    LIBRARY_OUTPUT_DIRECTORY ${TRIVET_BACKEND_DIR})
  target_link_options(trivet_${name} PRIVATE LINKER:--no-undefined)
  add_dependencies(trivet_backends trivet_${name})
endfunction()

# trivet_test(NAME libraries...): the program test_NAME, from the sources in this folder. Optimizing them would take
# longer than running them.
function(trivet_test name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(test_${name} ${sources})
  target_include_directories(test_${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_compile_options(test_${name} PRIVATE -O0)
  target_link_libraries(test_${name} PRIVATE GTest::gmock GTest::gtest_main ${ARGN})
  add_test(NAME ${name} COMMAND test_${name})
endfunction()

# trivet_probe(NAME RESULT command...): runs a compiler, unless the same command has succeeded before. RESULT is its
# first error, or empty.
function(trivet_probe name result)
  set(${result} "" PARENT_SCOPE)
  if("${ARGN}" STREQUAL "${TRIVET_PROBED_${name}}")
    return()
  endif()
  execute_process(COMMAND ${ARGN} RESULT_VARIABLE status OUTPUT_VARIABLE log ERROR_VARIABLE log)
  if(status EQUAL 0)
    set(TRIVET_PROBED_${name} "${ARGN}" CACHE INTERNAL "")
  elseif(log MATCHES "(error|fatal) *:[^\n]*")
    set(${result} "${CMAKE_MATCH_0}" PARENT_SCOPE)
  else()
    string(STRIP "exit status ${status} ${log}" log)
    set(${result} "${log}" PARENT_SCOPE)
  endif()
endfunction()

# trivet_remove_stale_modules(NAME): if this configuration leaves the backend out. Programs would go on loading what an
# earlier one has built, from other sources than theirs.
function(trivet_remove_stale_modules name)
  if(NOT TARGET trivet_${name})
    file(REMOVE ${TRIVET_BACKEND_DIR}/libtrivet-${name}.so ${TRIVET_LIBRARY_DIR}/libtrivet-kernels-${name}.so)
  endif()
endfunction()

# trivet_skip_backend(NAME reason): an error if TRIVET_NAME is ON, and a note if it is AUTO.
function(trivet_skip_backend name reason)
  if(TRIVET_${name} STREQUAL AUTO)
    message(STATUS "Trivet: not building the ${name} backend: ${reason}")
  else()
    message(FATAL_ERROR "TRIVET_${name} is ${TRIVET_${name}}, but ${reason}")
  endif()
endfunction()
