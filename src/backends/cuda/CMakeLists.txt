if(NOT TRIVET_CUDA)
  return()
endif()

find_program(TRIVET_NVCC nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda PATH_SUFFIXES bin)
if(TRIVET_NVCC)
  execute_process(COMMAND ${TRIVET_NVCC} --version OUTPUT_VARIABLE banner)
  string(REGEX MATCH "release ([0-9.]+)" found "${banner}")
endif()
if(NOT found OR CMAKE_MATCH_1 VERSION_LESS 12.4)
  trivet_skip_backend(CUDA "nvcc 12.4 or newer was not found")
  return()
endif()

include(architectures.cmake)
if(NOT archs)
  trivet_skip_backend(CUDA "this nvcc supports none of the cards; those before Turing need CUDA 12")
  return()
endif()

# nvcc refuses a host compiler or a C library that is newer than itself, and enable_language() would stop at that.
set(probe ${CMAKE_CURRENT_BINARY_DIR}/probe.cu)
file(CONFIGURE OUTPUT ${probe} CONTENT "#include <algorithm>\n#include <cmath>\n#include <memory>\n")
set(host_compiler ${CMAKE_CUDA_HOST_COMPILER} $ENV{CUDAHOSTCXX})
list(POP_BACK host_compiler host_flag)
list(TRANSFORM host_flag PREPEND -ccbin=)
separate_arguments(extra_flags UNIX_COMMAND "$ENV{CUDAFLAGS} ${CMAKE_CUDA_FLAGS}")
trivet_probe(CUDA failure ${TRIVET_NVCC} ${host_flag} ${extra_flags} -std=c++20 -ptx ${probe} -o ${probe}.ptx)
if(failure)
  trivet_skip_backend(CUDA "${TRIVET_NVCC} cannot compile it (${failure})")
  return()
endif()
message(STATUS "Trivet: building the CUDA backend for ${archs}")

set(CMAKE_CUDA_COMPILER ${TRIVET_NVCC})
set(CMAKE_CUDA_ARCHITECTURES OFF)
enable_language(CUDA)
# CMake 3.25.1 does not know nvcc's flag for C++20.
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20 CACHE INTERNAL "")
set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20 CACHE INTERNAL "")
find_package(CUDAToolkit REQUIRED)

# What the kernel library's module has in common with the backend.
set(shared_sources hyper/ops.cu recurrent/ops.cu)
add_library(trivet_cuda_shared OBJECT queue.cpp ${shared_sources})
target_link_libraries(trivet_cuda_shared PUBLIC trivet_kernels CUDA::cudart_static)
target_compile_options(trivet_cuda_shared PUBLIC
  "$<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr;-Xfatbin=-compress-all>")

set(portable_sources portable.cu compressed.cu expert.cu
  tensor_cores/mma_prompt.cu tensor_cores/narrow_matmul.cu tensor_cores/mma_decode.cu)
trivet_backend(cuda api.cpp device.cpp ${portable_sources})
target_link_libraries(trivet_cuda PRIVATE trivet_cuda_shared trivet_backends_common)
list(JOIN archs "," built)
set_property(SOURCE device.cpp PROPERTY COMPILE_DEFINITIONS TRIVET_BUILT_CAPABILITIES=${built})

foreach(arch IN LISTS archs)
  set_property(SOURCE ${portable_sources} ${shared_sources} APPEND PROPERTY COMPILE_OPTIONS
    "-gencode=arch=compute_${arch},code=[sm_${arch},compute_${arch}]")
endforeach()
if(90 IN_LIST archs)
  target_sources(trivet_cuda PRIVATE tensor_cores/wgmma_matmul.cu)
  set_property(SOURCE tensor_cores/wgmma_matmul.cu PROPERTY COMPILE_OPTIONS -gencode=arch=compute_90a,code=sm_90a)
  set_property(SOURCE device.cpp APPEND PROPERTY COMPILE_DEFINITIONS TRIVET_WITH_WGMMA)
endif()

include(library.cmake OPTIONAL)
