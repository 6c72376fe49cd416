cmake_minimum_required(VERSION 3.25)
project(Trivet VERSION 0.1.0 LANGUAGES CXX DESCRIPTION "Runs language models on GPUs and on the CPU")

option(TRIVET_ENGINE "Build the engine; without it, only the target trivet_kernel_library is of use" ON)
option(TRIVET_TESTS "Build the tests" ON)
option(TRIVET_WERROR "Treat warnings as errors" OFF)
set(TRIVET_CUDA AUTO CACHE STRING "Build the CUDA backend: ON, OFF or AUTO (if nvcc is found)")
set(TRIVET_HIP AUTO CACHE STRING "Build the HIP backend: ON, OFF or AUTO (if hipcc is found)")
set(TRIVET_SYCL AUTO CACHE STRING "Build the SYCL backend: ON, OFF or AUTO (if icpx is found)")

include(cmake/settings.cmake)
include(cmake/layout.cmake)
include(cmake/targets.cmake)

find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
if(TRIVET_ENGINE)
  find_package(PkgConfig REQUIRED)
  find_package(nlohmann_json REQUIRED)
endif()

# A layer uses only those before it.
foreach(layer
    base quant files hub image text chat ops ops/reference device link self_check kernels capi/kernels
    backends/common backends/cpu backends/cuda backends/hip backends/sycl backends/mpi
    models engine generation tools serving capi/engine server cli)
  if(TRIVET_ENGINE OR layer MATCHES "^(base|quant|ops|device|kernels|capi/kernels|backends/(common|cpu|cuda|hip|sycl))$")
    add_subdirectory(src/${layer})
  endif()
endforeach()

foreach(backend cuda hip sycl mpi)
  trivet_remove_stale_modules(${backend})
endforeach()

if(TRIVET_ENGINE AND TRIVET_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
  add_subdirectory(examples)
endif()

include(cmake/install.cmake)
if(TRIVET_ENGINE)
  include(cmake/package.cmake)
endif()
