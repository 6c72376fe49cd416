// The primitives in standard SYCL.
#pragma once

#include <sycl/sycl.hpp>

#include "kernels/plain_dot.h"

namespace trivet::sycl_backend {

template <int kWidth>
struct StandardThread {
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
  // oneAPI 2026 deprecates this call, and has no other that fences local memory alone.
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wdeprecated-declarations"
  void barrier() const { item->barrier(sycl::access::fence_space::global_and_local); }
  void local_barrier() const { item->barrier(sycl::access::fence_space::local_space); }
#pragma clang diagnostic pop

  uint32_t shuffle_xor(uint32_t word, int mask) const {
    return sycl::permute_group_by_xor(item->get_sub_group(), word, mask);
  }

  /// Each lane names the one whose word it wants.
  uint32_t shuffle(uint32_t word, int lane) const {
    return sycl::select_from_group(item->get_sub_group(), word, lane);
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

  static kernels::Floats2 unpack_f16(uint32_t word) {
    const auto widen = [](uint32_t bits) -> float {
      return sycl::bit_cast<sycl::half>(static_cast<uint16_t>(bits));
    };
    return {{widen(word), widen(word >> 16)}};
  }

  static uint32_t pack_f16(float low, float high) {
    const auto narrow = [](float value) -> uint32_t { return sycl::bit_cast<uint16_t>(sycl::half(value)); };
    return narrow(low) | (narrow(high) << 16);
  }

  static float fma(float a, float b, float c) { return sycl::fma(a, b, c); }
  static float max(float a, float b) { return sycl::fmax(a, b); }
  static float exp2(float x) { return sycl::exp2(x); }
  static float divide(float a, float b) { return a / b; }
  static float rsqrt(float x) { return sycl::rsqrt(x); }
  static kernels::Floats2 cos_sin(float angle) { return {{sycl::cos(angle), sycl::sin(angle)}}; }
};

}  // namespace trivet::sycl_backend
