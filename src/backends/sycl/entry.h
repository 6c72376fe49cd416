// The function objects that SYCL launches. Each runs a kernel in the thread context T.
#pragma once

#include <sycl/ext/intel/experimental/grf_size_properties.hpp>

#include "backends/sycl/queue.h"

namespace trivet::sycl_backend {

/// A kernel's struct is passed as plain words. For a struct that holds pointers, icpx generates a type that
/// omits any member lying in a base class's padding, and Intel's GPU compiler then drops that member.
template <class Kernel>
using KernelWords = std::array<uint64_t, sizeof(Kernel) / sizeof(uint64_t)>;

template <class T, class Kernel>
TRIVET_DEVICE void enter([[maybe_unused]] const KernelWords<Kernel>& kernel,
                         [[maybe_unused]] const LocalMemory& local,
                         [[maybe_unused]] const sycl::nd_item<3>& item) {
  // The host pass never calls this body, and would take as long as the device pass to compile it.
#ifdef __SYCL_DEVICE_ONLY__
  T t;
  t.item = &item;
  t.memory = reinterpret_cast<std::byte*>(local.get_multi_ptr<sycl::access::decorated::no>().get());
  std::bit_cast<Kernel>(kernel)(t);
#endif
}

#ifdef TRIVET_SYCL_NVIDIA

template <class T, class Kernel>
struct Entry {
  KernelWords<Kernel> kernel;
  LocalMemory local;

  // Given a required work-group size in three dimensions, icpx 2025.3 passes the wrong two to NVIDIA's
  // assembler.
#ifdef __NVPTX__
  [[intel::max_work_group_size(1, 1, Kernel::kThreads),
    intel::min_work_groups_per_cu(kernels::groups_per_unit<Kernel>())]]
#endif
  void
  operator()(sycl::nd_item<3> item) const {
    enter<T, Kernel>(kernel, local, item);
  }
};

#else

template <class T, class Kernel>
struct Entry {
  KernelWords<Kernel> kernel;
  LocalMemory local;

  [[sycl::reqd_sub_group_size(T::kLanes)]] [[sycl::reqd_work_group_size(1, 1, Kernel::kThreads)]] void
  operator()(sycl::nd_item<3> item) const {
    enter<T, Kernel>(kernel, local, item);
  }
};

template <class T, kernels::AnySize Kernel>
struct Entry<T, Kernel> {
  KernelWords<Kernel> kernel;
  LocalMemory local;

  [[sycl::reqd_sub_group_size(T::kLanes)]] void operator()(sycl::nd_item<3> item) const {
    enter<T, Kernel>(kernel, local, item);
  }
};

/// Large GRF mode: such a context's kernels get twice the registers, and a core runs half as many threads.
template <class T, class Kernel>
concept LargeRegisters = T::kLargeRegisters && !kernels::AnySize<Kernel>;

/// Only a kernel property can request large GRF mode, and icpx allows no attributes beside properties.
template <class T, class Kernel>
requires LargeRegisters<T, Kernel>
struct Entry<T, Kernel> {
  KernelWords<Kernel> kernel;
  LocalMemory local;

  void operator()(sycl::nd_item<3> item) const { enter<T, Kernel>(kernel, local, item); }

  auto get(oneapi::properties_tag /*tag*/) const {
    return oneapi::properties{oneapi::sub_group_size<T::kLanes>,
                              oneapi::work_group_size<1, 1, Kernel::kThreads>,
                              sycl::ext::intel::experimental::grf_size<256>};
  }
};

#endif

}  // namespace trivet::sycl_backend
