# Changes icpx's flags so that it builds for the NVIDIA cards of TRIVET_SYCL_NVIDIA, and for no other device.

if(NOT TRIVET_SYCL_NVIDIA MATCHES "^[0-9]+$" OR TRIVET_SYCL_NVIDIA LESS 75)
  message(FATAL_ERROR "TRIVET_SYCL_NVIDIA is '${TRIVET_SYCL_NVIDIA}', but must be a compute capability from 75, such as 90")
endif()
if(TRIVET_SYCL_AOT OR 64 IN_LIST TRIVET_SYCL_WIDTHS)
  message(FATAL_ERROR "TRIVET_SYCL_NVIDIA cannot go with TRIVET_SYCL_AOT, or with 64 in TRIVET_SYCL_WIDTHS")
endif()

find_program(TRIVET_FATBINARY fatbinary HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda PATH_SUFFIXES bin REQUIRED)
cmake_path(GET TRIVET_FATBINARY PARENT_PATH cuda)
cmake_path(GET cuda PARENT_PATH cuda)
configure_file(${CMAKE_CURRENT_LIST_DIR}/fatbinary.in nvidia/fatbinary @ONLY
  FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)

# Without the last flag, each kernel gets a second copy for launches with an offset.
set(flags --gcc-install-dir=${gcc_folder} -fsycl -O2 -fp-model=precise ${extra_flags}
  -DTRIVET_SYCL_NVIDIA -fsycl-targets=nvptx64-nvidia-cuda --cuda-path=${cuda} -Wno-unknown-cuda-version
  -Xsycl-target-backend=nvptx64-nvidia-cuda --cuda-gpu-arch=sm_${TRIVET_SYCL_NVIDIA}
  -B${CMAKE_CURRENT_BINARY_DIR}/nvidia -mllvm -enable-global-offset=false)
# Each object's device code is linked on its own, as that takes minutes. The modules then link host code alone.
set(link_flags --gcc-install-dir=${gcc_folder} -lsycl)
set(translator_flags)

function(trivet_sycl_targets name result)
  set(${result} "" PARENT_SCOPE)
endfunction()
