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

set(TRIVET_CUDA_ARCHS "" CACHE STRING "Compute capabilities, such as 75;86;90. Empty: this machine's cards")
set(archs ${TRIVET_CUDA_ARCHS})
if(NOT archs)
  execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
    OUTPUT_VARIABLE cards ERROR_QUIET)
  string(REGEX MATCHALL "[0-9]+\\.[0-9]" archs "${cards}")
  string(REPLACE "." "" archs "${archs}")
  list(REMOVE_DUPLICATES archs)
endif()
if(NOT archs)
  # The driver compiles the first one's PTX for the cards in between.
  set(archs 75 90)
endif()
message(STATUS "Trivet: building the CUDA backend for ${archs}")

set(CMAKE_CUDA_COMPILER ${TRIVET_NVCC})
set(CMAKE_CUDA_ARCHITECTURES OFF)
enable_language(CUDA)
# CMake 3.25.1 does not know nvcc's flag for C++20.
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20 CACHE INTERNAL "")
set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20 CACHE INTERNAL "")
find_package(CUDAToolkit REQUIRED)

set(portable_sources portable.cu mma_matmul.cu mma_attention.cu)
trivet_backend(cuda device.cpp queue.cpp stream.cpp ${portable_sources})
target_link_libraries(trivet_cuda PRIVATE trivet_kernels CUDA::cudart_static)
target_compile_options(trivet_cuda PRIVATE
  "$<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr;-Xfatbin=-compress-all>")

foreach(arch IN LISTS archs)
  set_property(SOURCE ${portable_sources} APPEND PROPERTY COMPILE_OPTIONS
    "-gencode=arch=compute_${arch},code=[sm_${arch},compute_${arch}]")
endforeach()
if(90 IN_LIST archs)
  target_sources(trivet_cuda PRIVATE wgmma_matmul.cu)
  set_property(SOURCE wgmma_matmul.cu PROPERTY COMPILE_OPTIONS -gencode=arch=compute_90a,code=sm_90a)
  target_compile_definitions(trivet_cuda PRIVATE TRIVET_WITH_WGMMA)
endif()
