// SYCL's thread contexts, and their launch template.
#pragma once

#include <cstring>

#include "backends/sycl/entry.h"
#include "backends/sycl/nvidia/thread.h"
#include "kernels/amd_shape.h"

namespace trivet::sycl_backend {

template <int kWidth>
using TargetThread = std::conditional_t<kBuiltForNvidia, NvidiaThread<kWidth>, StandardThread<kWidth>>;

/// A context that changes a primitive derives from this, and passes itself as Self.
template <class Self, int kWidth>
struct BasicThread : TargetThread<kWidth> {
  template <kernels::AnySize Kernel>
  static int most_threads(kernels::Queue& queue) {
    return static_cast<SyclQueue&>(queue).most_threads(sycl::get_kernel_id<Entry<Self, Kernel>>);
  }

  template <class Kernel>
  static void launch(kernels::Queue& queue, const Kernel& kernel, kernels::Grid grid, size_t local_bytes,
                     int threads = Kernel::kThreads) {
    KernelWords<Kernel> words;
    std::memcpy(words.data(), &kernel, sizeof words);
    const auto enqueue = [](sycl::handler& handler, const sycl::nd_range<3>& range, const void* erased,
                            const LocalMemory& local) {
      handler.parallel_for(range,
                           Entry<Self, Kernel>{*static_cast<const KernelWords<Kernel>*>(erased), local});
    };
    static_cast<SyclQueue&>(queue).launch(enqueue, &words, grid, threads, local_bytes);
  }
};

template <int kWidth>
struct SyclThread : BasicThread<SyclThread<kWidth>, kWidth> {};

/// Only the CPU device has this width, and stands in for an AMD card with it.
template <>
struct SyclThread<64> : BasicThread<SyclThread<64>, 64> {
  static constexpr int kMatvecThreads = kernels::AmdShape::kMatvecThreads;
  static constexpr int kLoadRegisters = kernels::AmdShape::kLoadRegisters;
};

/// Sub-groups of 16 on a device whose native width is 8, where a lane has only 64 registers.
struct SmallRegisterThread : BasicThread<SmallRegisterThread, 16> {
  static constexpr int kDecodeQueries = 2;
  static constexpr int kLoadRegisters = 8;
};

}  // namespace trivet::sycl_backend
