# What is decided without HIP is built and tested everywhere.
add_subdirectory(host)

if(NOT TRIVET_HIP)
  return()
endif()

set(rocm HINTS ENV ROCM_PATH ENV HIP_PATH /opt/rocm)
set(TRIVET_HIP_FLAGS "" CACHE STRING "More flags for the HIP compiler")
find_program(TRIVET_HIPCC NAMES hipcc amdclang++ ${rocm} PATH_SUFFIXES bin)
find_path(TRIVET_HIP_HEADERS hip/hip_runtime_api.h ${rocm} PATH_SUFFIXES include)
find_library(TRIVET_HIP_RUNTIME amdhip64 ${rocm} PATH_SUFFIXES lib lib64)
if(NOT TRIVET_HIPCC OR NOT TRIVET_HIP_HEADERS OR NOT TRIVET_HIP_RUNTIME)
  trivet_skip_backend(HIP "hipcc or HIP's runtime was not found; install ROCm 5.2 or newer")
  return()
endif()

include(architectures.cmake)
if(NOT archs)
  trivet_skip_backend(HIP "${refusal}; install a newer ROCm")
  return()
endif()
message(STATUS "Trivet: building the HIP backend for ${archs}")

# CMake 3.25 finds no HIP compiler in Debian's layout, so hipcc runs in custom commands.
set(objects)
foreach(name portable matrix compressed expert hyper recurrent)
  set(source ${CMAKE_CURRENT_SOURCE_DIR}/${name}.hip)
  set(object ${CMAKE_CURRENT_BINARY_DIR}/${name}.o)
  add_custom_command(OUTPUT ${object}
    COMMAND ${CMAKE_CXX_COMPILER_LAUNCHER} ${TRIVET_HIPCC} ${hip_flags} ${TRIVET_WARNINGS} -Wno-pass-failed
      -MD -MF ${name}.d -c ${source} -o ${name}.o
    DEPENDS ${source}
    DEPFILE ${name}.d
    COMMENT "Building HIP object ${name}.o")
  list(APPEND objects ${object})
endforeach()
set(shared_objects ${objects})
list(FILTER shared_objects INCLUDE REGEX "/(hyper|recurrent)\\.o$")
list(REMOVE_ITEM objects ${shared_objects})

# What the kernel library's module has in common with the backend.
add_library(trivet_hip_shared STATIC queue.cpp ${shared_objects})
target_include_directories(trivet_hip_shared SYSTEM PUBLIC ${TRIVET_HIP_HEADERS})
target_compile_definitions(trivet_hip_shared PUBLIC __HIP_PLATFORM_AMD__)
target_link_libraries(trivet_hip_shared PUBLIC trivet_kernels ${TRIVET_HIP_RUNTIME})

trivet_backend(hip device.cpp ${objects})
target_link_libraries(trivet_hip PRIVATE trivet_hip_shared trivet_hip_host trivet_backends_common)
list(JOIN archs , built)
target_compile_definitions(trivet_hip PRIVATE TRIVET_BUILT_ARCHITECTURES="${built}")

include(library.cmake OPTIONAL)
