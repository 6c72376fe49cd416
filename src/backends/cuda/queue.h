#pragma once

#include <cuda_runtime_api.h>

#include <string>
#include <unordered_map>

#include "kernels/thread.h"

namespace trivet::cuda {

/// Throws an Error that names the device, what was being done and CUDA's reason.
void check(cudaError_t status, const std::string& device, const char* doing);

struct CudaQueue : kernels::Queue {
  std::string device_name;
  int ordinal = 0;
  cudaStream_t stream = nullptr;

  void check(cudaError_t status, const char* doing) const { cuda::check(status, device_name, doing); }

  /// Makes the device current on this thread. No code relies on a default device.
  void select() const;

  /// `argument` points to the kernel's only argument.
  void launch(const void* entry, const void* argument, kernels::Grid grid, int threads, size_t local);

 private:
  /// For each kernel that has been set up: whether it was compiled for programmatic dependent launch.
  std::unordered_map<const void*, bool> may_overlap_;
};

}  // namespace trivet::cuda
