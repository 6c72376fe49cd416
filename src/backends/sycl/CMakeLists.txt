set(TRIVET_SYCL_NVIDIA "" CACHE STRING
  "For tests: builds the SYCL backend for NVIDIA's cards of this compute capability, such as 90, and not for Intel")
include(widths.cmake)

# What is decided from a device's description needs no SYCL, so it is built and tested everywhere.
add_subdirectory(host)

# CMake has one C++ compiler per project, so icpx builds this module through custom commands.
if(NOT TRIVET_SYCL)
  return()
endif()

find_program(TRIVET_ICPX icpx
  HINTS $ENV{TRIVET_TOOLCHAINS}/sycl ${PROJECT_SOURCE_DIR}/.toolchains/sycl
  PATHS $ENV{ONEAPI_ROOT}/compiler/latest /opt/intel/oneapi/compiler/latest
  PATH_SUFFIXES bin)
if(NOT TRIVET_ICPX)
  trivet_skip_backend(SYCL "icpx was not found; scripts/setup --sycl installs it")
  return()
endif()

file(REAL_PATH ${TRIVET_ICPX} icpx)
cmake_path(GET icpx PARENT_PATH toolchain)
cmake_path(GET toolchain PARENT_PATH toolchain)

set(TRIVET_SYCL_FLAGS "" CACHE STRING "More flags for icpx, when it compiles and when it links")
separate_arguments(extra_flags UNIX_COMMAND "${TRIVET_SYCL_FLAGS}")

# The system's standard library, as the rest of the program has it. A device image for each kernel, so that
# the driver compiles only those that a model needs. No fast maths, which would hide NaN.
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-libgcc-file-name
  OUTPUT_VARIABLE libgcc OUTPUT_STRIP_TRAILING_WHITESPACE)
cmake_path(GET libgcc PARENT_PATH gcc_folder)
set(flags --gcc-install-dir=${gcc_folder} -fsycl -fsycl-device-code-split=per_kernel -O2 -fp-model=precise
  -fno-sycl-instrument-device-code ${extra_flags})
# A driver that a distribution builds may read SPIR-V with an older translator. That aborts on the pointers into
# built-in variables which this pass makes, and may refuse this extension. scripts/intel-isa has the first flag too.
list(APPEND flags -Xarch_device -mllvm=-disable-vector-combine)
set(translator_flags -Xspirv-translator=spir64 -spirv-ext=-SPV_INTEL_memory_access_aliasing)

set(link_flags ${flags})
include(ahead_of_time.cmake)
if(TRIVET_SYCL_NVIDIA)
  include(nvidia/flags.cmake)
endif()

trivet_probe(SYCL failure ${icpx} ${flags} -std=c++20 -I${PROJECT_SOURCE_DIR}/src -fsycl-device-only -fsyntax-only
  -x c++ ${CMAKE_CURRENT_SOURCE_DIR}/thread.h)
if(failure)
  trivet_skip_backend(SYCL "${TRIVET_ICPX} cannot compile it (${failure})")
  return()
endif()
message(STATUS "Trivet: building the SYCL backend with ${TRIVET_ICPX}")

# conda-forge's runtime needs a newer libstdc++ than Debian's, and the first one to be loaded serves the
# whole process. So programs look for theirs in that toolchain.
if(EXISTS ${toolchain}/lib/libstdc++.so.6)
  set(CMAKE_BUILD_RPATH ${toolchain}/lib PARENT_SCOPE)
endif()

include(objects.cmake)

set(objects)
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/kernels)
foreach(width IN LISTS portable_widths)
  trivet_sycl_batch(shared ${width} kernels/hyper kernels/recurrent)
endforeach()
# What the kernel library's module has in common with the backend.
set(shared_objects ${objects})

trivet_sycl_batch(glue "" device stream)
foreach(width 8 16 32 64)
  set(files)
  if(width IN_LIST portable_widths)
    list(APPEND files kernels/portable kernels/compressed kernels/expert)
  endif()
  if(width IN_LIST variant_widths)
    list(APPEND files kernels/dp4a kernels/xmx)
    if(width EQUAL 8)
      list(APPEND files kernels/portable_8)
    endif()
  endif()
  if(files)
    trivet_sycl_batch(engine ${width} ${files})
  endif()
endforeach()
if(with_stand_ins)
  trivet_sycl_batch(stand_ins "" kernels/stand_ins kernels/amd_stand_ins)
endif()

add_library(trivet_sycl_kernel_set STATIC kernel_set.cpp)
target_link_libraries(trivet_sycl_kernel_set PRIVATE trivet_kernels)
list(JOIN portable_widths , widths)
list(JOIN variant_widths , tuned)
target_compile_definitions(trivet_sycl_kernel_set PRIVATE TRIVET_WIDTHS=${widths} TRIVET_VARIANT_WIDTHS=${tuned}
  $<$<BOOL:${with_stand_ins}>:TRIVET_WITH_STAND_INS>)

set(libraries trivet_sycl_kernel_set trivet_sycl_host trivet_backends_common trivet_kernels trivet_device trivet_ops trivet_base fmt::fmt)
list(TRANSFORM libraries REPLACE "(.+)" "$<TARGET_FILE:\\1>" OUTPUT_VARIABLE library_files)
trivet_sycl_targets(module link_targets)
list(APPEND link_targets ${translator_flags})
set(module ${TRIVET_BACKEND_DIR}/libtrivet-sycl.so)
file(MAKE_DIRECTORY ${TRIVET_BACKEND_DIR})
add_custom_command(OUTPUT ${module}
  COMMAND ${icpx} ${link_flags} ${link_targets} -shared ${objects} ${library_files}
    -Wl,--disable-new-dtags,-rpath,${toolchain}/lib -o ${module}
  DEPENDS ${objects} ${library_files}
  COMMENT "Linking the SYCL backend")
add_custom_target(trivet_sycl ALL DEPENDS ${module})
add_dependencies(trivet_backends trivet_sycl)
set_target_properties(trivet_sycl PROPERTIES TRIVET_TOOLCHAIN ${toolchain})

include(library.cmake OPTIONAL)
