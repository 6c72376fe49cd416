// SYCL's primitives, and its launch template.
#pragma once

#include <cstring>

#include "backends/sycl/queue.h"
#include "kernels/amd_shape.h"
#include "kernels/plain_dot.h"

namespace trivet::sycl_backend {

/// A kernel travels as plain words. icpx describes a struct that holds pointers by a type of its own making,
/// in which a member that lies in a base class's padding is missing, and Intel's GPU compiler drops it.
template <class Kernel>
using KernelWords = std::array<uint64_t, sizeof(Kernel) / sizeof(uint64_t)>;

template <class T, class Kernel>
struct Entry {
  KernelWords<Kernel> kernel;
  LocalMemory local;

  [[sycl::reqd_sub_group_size(T::kLanes)]] [[sycl::reqd_work_group_size(1, 1, Kernel::kThreads)]] void
  operator()([[maybe_unused]] sycl::nd_item<3> item) const {
    // The host never calls this, and would take as long as the device to compile it.
#ifdef __SYCL_DEVICE_ONLY__
    T t;
    t.item = &item;
    t.memory =
        reinterpret_cast<std::byte*>(local.template get_multi_ptr<sycl::access::decorated::no>().get());
    std::bit_cast<Kernel>(kernel)(t);
#endif
  }
};

/// A context that changes a primitive derives from this, and passes itself as Self.
template <class Self, int kWidth>
struct BasicThread {
  static constexpr int kLanes = kWidth;
  static constexpr int kMatvecThreads = 256;
  /// An Intel hardware thread has 4 KiB of registers for all its lanes.
  static constexpr int kLoadRegisters = 256 / kWidth;

  const sycl::nd_item<3>* item = nullptr;
  std::byte* memory = nullptr;

  int id() const { return static_cast<int>(item->get_local_id(2)); }
  /// Equals id() / kLanes, but the compiler knows that one register serves all lanes.
  int sub_group() const { return static_cast<int>(item->get_sub_group().get_group_linear_id()); }

  kernels::Grid group() const {
    return {static_cast<int>(item->get_group(2)), static_cast<int>(item->get_group(1)),
            static_cast<int>(item->get_group(0))};
  }

  std::byte* local() const { return memory; }
  void barrier() const { item->barrier(sycl::access::fence_space::global_and_local); }
  void local_barrier() const { item->barrier(sycl::access::fence_space::local_space); }

  uint32_t shuffle_xor(uint32_t word, int mask) const {
    return sycl::permute_group_by_xor(item->get_sub_group(), word, mask);
  }

  int count(int* counter) const {
    using Counter = sycl::atomic_ref<int, sycl::memory_order::relaxed, sycl::memory_scope::device,
                                     sycl::access::address_space::global_space>;
    sycl::atomic_fence(sycl::memory_order::release, sycl::memory_scope::device);
    const int before = Counter(*counter).fetch_add(1);
    sycl::atomic_fence(sycl::memory_order::acquire, sycl::memory_scope::device);
    return before;
  }

  /// An in-order queue never overlaps kernels.
  void wait_for_previous() const {}
  static void prefetch(const std::byte* /*memory*/, int /*bytes*/) {}

  static kernels::Words4 stream(const kernels::Words4* weights) { return *weights; }

  static int dot4(uint32_t a, uint32_t b, int sum) { return kernels::plain_dot4(a, b, sum); }

  static kernels::Floats2 from_halves(uint32_t word) {
    const auto widen = [](uint32_t bits) -> float {
      return sycl::bit_cast<sycl::half>(static_cast<uint16_t>(bits));
    };
    return {{widen(word), widen(word >> 16)}};
  }

  static uint32_t to_halves(float low, float high) {
    const auto narrow = [](float value) -> uint32_t { return sycl::bit_cast<uint16_t>(sycl::half(value)); };
    return narrow(low) | (narrow(high) << 16);
  }

  static float fma(float a, float b, float c) { return sycl::fma(a, b, c); }
  static float max(float a, float b) { return sycl::fmax(a, b); }
  static float exp2(float x) { return sycl::exp2(x); }
  static float divide(float a, float b) { return a / b; }
  static float rsqrt(float x) { return sycl::rsqrt(x); }
  static kernels::Floats2 cos_sin(float angle) { return {{sycl::cos(angle), sycl::sin(angle)}}; }

  template <class Kernel>
  static void launch(kernels::Queue& queue, const Kernel& kernel, kernels::Grid grid, size_t local_bytes) {
    KernelWords<Kernel> words;
    std::memcpy(words.data(), &kernel, sizeof words);
    const auto enqueue = [](sycl::handler& handler, const sycl::nd_range<3>& range, const void* erased,
                            const LocalMemory& local) {
      handler.parallel_for(range,
                           Entry<Self, Kernel>{*static_cast<const KernelWords<Kernel>*>(erased), local});
    };
    static_cast<SyclQueue&>(queue).launch(enqueue, &words, grid, Kernel::kThreads, local_bytes);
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
  static constexpr int kTeamQueries = 2;
  static constexpr int kLoadRegisters = 8;
};

}  // namespace trivet::sycl_backend
