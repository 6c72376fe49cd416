#pragma once

#include <hip/hip_runtime_api.h>

// HIP's header defines __noinline__ as empty for a host compiler, which breaks an attribute in libstdc++ 16.
#ifndef __HIP__
#undef __noinline__
#endif

#include <string>

#include "kernels/thread.h"

namespace trivet::hip {

/// Throws an Error that names the device, what was being done and HIP's reason.
void check(hipError_t status, const std::string& device, const char* doing);

struct HipQueue : kernels::Queue {
  std::string device_name;
  int ordinal = 0;
  int lanes = 64;  ///< of the card's waves
  hipStream_t stream = nullptr;

  /// Describes a card. It has no stream yet.
  static HipQueue of(int ordinal);

  void check(hipError_t status, const char* doing) const { hip::check(status, device_name, doing); }

  /// Makes the device current on this thread. No code relies on a default device.
  void select() const;

  /// `argument` points to the kernel's only argument.
  void launch(const void* entry, const void* argument, kernels::Grid grid, int threads, size_t local) const;
};

}  // namespace trivet::hip
