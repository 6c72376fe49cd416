// The primitives of a build for NVIDIA's cards, which lets the SYCL backend be tested on a real GPU.
#pragma once

#include "backends/sycl/nvidia/option.h"
#include "backends/sycl/standard_thread.h"

namespace trivet::sycl_backend {

/// A sub-group of 8 or 16 is a part of a warp.
template <int kWidth>
struct NvidiaThread : StandardThread<kWidth> {
  static constexpr int kMatvecThreads = 512;
  /// Narrow sub-groups keep Intel's value, so that they run the same loops as an Arc.
  static constexpr int kLoadRegisters = kWidth == 32 ? 64 : StandardThread<kWidth>::kLoadRegisters;

#ifdef __NVPTX__
  int sub_group() const { return this->id() / kWidth; }

  uint32_t shuffle_xor(uint32_t word, int mask) const {
    return __nvvm_shfl_sync_bfly_i32(members(), word, mask, kSegment);
  }
  uint32_t shuffle(uint32_t word, int lane) const {
    return __nvvm_shfl_sync_idx_i32(members(), word, lane, kSegment);
  }

  static kernels::Words4 stream(const kernels::Words4* weights) {
    kernels::Words4 words;
    asm volatile("ld.global.nc.L1::no_allocate.L2::128B.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                 : "l"(weights));
    return words;
  }

  static int dot4(uint32_t a, uint32_t b, int sum) {
    asm("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
    return sum;
  }

  static float exp2(float x) { return __nvvm_ex2_approx_ftz_f(x); }
  static float divide(float a, float b) { return __nvvm_div_approx_f(a, b); }
  static kernels::Floats2 cos_sin(float angle) {
    return {{__nvvm_cos_approx_f(angle), __nvvm_sin_approx_f(angle)}};
  }

 private:
  /// A shuffle's last operand: the bits of a lane's number that choose its sub-group, over the highest lane.
  static constexpr int kSegment = ((32 - kWidth) << 8) | 31;

  uint32_t members() const { return (~0U >> (32 - kWidth)) << (this->id() & (32 - kWidth)); }
#endif
};

}  // namespace trivet::sycl_backend
