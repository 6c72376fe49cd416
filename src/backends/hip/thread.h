// HIP's primitives, and its launch template. A .hip file includes this before any kernel.
#pragma once

#define TRIVET_DEVICE __device__ __attribute__((always_inline)) inline

// Older compilers treat the deduction guide of std::array as host code only.
#pragma clang force_cuda_host_device begin
#include <array>
#pragma clang force_cuda_host_device end

#include <hip/hip_runtime.h>

#include <numbers>

#include "backends/hip/queue.h"
#include "base/error.h"
#include "kernels/amd_shape.h"
#include "kernels/plain_dot.h"

namespace trivet::hip {

/// The width of a wave on the architecture that is being compiled for, or 0 on the host.
#ifndef __HIP_DEVICE_COMPILE__
inline constexpr int kCompiledLanes = 0;
#elif defined(__GFX9__) || defined(__gfx900__) || defined(__gfx902__) || defined(__gfx904__) || \
    defined(__gfx906__) || defined(__gfx908__) || defined(__gfx909__) || defined(__gfx90a__) || \
    defined(__gfx90c__)
inline constexpr int kCompiledLanes = 64;
#else
inline constexpr int kCompiledLanes = 32;
#endif

#if defined(__gfx900__) || defined(__gfx902__) || defined(__gfx904__) || defined(__gfx909__) || \
    defined(__gfx90c__) || defined(__gfx1010__) || defined(__gfx1013__)
#define TRIVET_HAS_PACKED_DOTS 0
#else
#define TRIVET_HAS_PACKED_DOTS 1
#endif

struct AnyArchitecture {
  static constexpr bool kIsCompiled = true;
};

/// `Needs::kIsCompiled` says whether the architecture that is being compiled for can run the kernels.
template <int kWidth, class Needs = AnyArchitecture>
struct HipThread : kernels::AmdShape {
  static constexpr int kLanes = kWidth;
  static constexpr bool kIsCompiled = kWidth == kCompiledLanes && Needs::kIsCompiled;

  TRIVET_DEVICE int id() const { return static_cast<int>(__builtin_amdgcn_workitem_id_x()); }

  TRIVET_DEVICE kernels::Grid group() const {
    return {static_cast<int>(__builtin_amdgcn_workgroup_id_x()),
            static_cast<int>(__builtin_amdgcn_workgroup_id_y()),
            static_cast<int>(__builtin_amdgcn_workgroup_id_z())};
  }

  TRIVET_DEVICE std::byte* local() const {
    extern __shared__ __attribute__((aligned(16))) std::byte memory[];
    return memory;
  }

  TRIVET_DEVICE void barrier() const {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
  }

  /// From clang 19 the fences cover only local memory, so loads from global memory stay in flight across the
  /// barrier.
  TRIVET_DEVICE void local_barrier() const {
#if __clang_major__ >= 19
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup", "local");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup", "local");
#else
    barrier();
#endif
  }

  /// The instruction takes the byte offset of a lane's word.
  TRIVET_DEVICE uint32_t shuffle_xor(uint32_t word, int mask) const {
    return __builtin_amdgcn_ds_bpermute(4 * (id() % kLanes ^ mask), static_cast<int>(word));
  }

  TRIVET_DEVICE int count(int* counter) const {
    __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "agent");
    const int before = atomicAdd(counter, 1);
    __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "agent");
    return before;
  }

  /// A stream never overlaps kernels, and there is no instruction that prefetches a range.
  TRIVET_DEVICE void wait_for_previous() const {}
  static TRIVET_DEVICE void prefetch(const std::byte* /*memory*/, int /*bytes*/) {}

  static TRIVET_DEVICE kernels::Words4 stream(const kernels::Words4* weights) { return *weights; }

  static TRIVET_DEVICE int dot4(uint32_t a, uint32_t b, int sum) {
#if defined(__GFX11__) || defined(__GFX12__)
    return __builtin_amdgcn_sudot4(true, static_cast<int>(a), true, static_cast<int>(b), sum, false);
#elif !TRIVET_HAS_PACKED_DOTS
    return kernels::plain_dot4(a, b, sum);
#else
    return __builtin_amdgcn_sdot4(static_cast<int>(a), static_cast<int>(b), sum, false);
#endif
  }

  using F16Vector = _Float16 __attribute__((ext_vector_type(2)));

  static TRIVET_DEVICE kernels::Floats2 unpack_f16(uint32_t word) {
    const auto f16s = std::bit_cast<F16Vector>(word);
    return {{f16s.x, f16s.y}};
  }

  static TRIVET_DEVICE uint32_t pack_f16(float low, float high) {
    return std::bit_cast<uint32_t>(F16Vector{static_cast<_Float16>(low), static_cast<_Float16>(high)});
  }

#if TRIVET_HAS_PACKED_DOTS
  static TRIVET_DEVICE float dot2(uint32_t a, uint32_t b, float sum) {
    return __builtin_amdgcn_fdot2(std::bit_cast<F16Vector>(a), std::bit_cast<F16Vector>(b), sum, false);
  }
#endif

  static TRIVET_DEVICE float fma(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
  static TRIVET_DEVICE float max(float a, float b) { return __builtin_fmaxf(a, b); }
  static TRIVET_DEVICE float divide(float a, float b) { return a / b; }
  static TRIVET_DEVICE float exp2(float x) { return __builtin_exp2f(x); }
  static TRIVET_DEVICE float rsqrt(float x) { return __builtin_amdgcn_rsqf(x); }

  /// The instructions take an angle in turns.
  static TRIVET_DEVICE kernels::Floats2 cos_sin(float angle) {
    const float turns = angle * (std::numbers::inv_pi_v<float> / 2);
    return {{__builtin_amdgcn_cosf(turns), __builtin_amdgcn_sinf(turns)}};
  }

  template <kernels::AnySize Kernel>
  static int most_threads(kernels::Queue& /*queue*/) {
    return Kernel::kThreads;
  }

  template <class Kernel>
  static void launch(kernels::Queue& queue, const Kernel& kernel, kernels::Grid grid, size_t local_bytes,
                     int threads = Kernel::kThreads);
};

/// How many waves must fit on a SIMD, which bounds a kernel's registers. Waves of 32 have registers to spare.
template <class Kernel>
constexpr int least_waves() {
  constexpr int kRegisters = 256;
  if constexpr (kCompiledLanes == 64 && requires { Kernel::kMostRegisters; })
    return kRegisters / Kernel::kMostRegisters;
  return 1;
}

/// HIP wants every kernel in every architecture's code. Those that it cannot run are never launched, and
/// stay empty.
template <class T, class Kernel, int kThreads>
__global__ void __launch_bounds__(kThreads, least_waves<Kernel>()) run_kernel(const Kernel /*kernel*/) {
  if constexpr (T::kIsCompiled) {
    // Using the parameter by name would first copy it to each lane's private memory.
    (*(const Kernel*)__builtin_amdgcn_kernarg_segment_ptr())(T{});
  } else {
    __builtin_trap();
  }
}

template <int kWidth, class Needs>
template <class Kernel>
void HipThread<kWidth, Needs>::launch(kernels::Queue& queue, const Kernel& kernel, kernels::Grid grid,
                                      size_t local_bytes, int threads) {
  const auto entry = run_kernel<HipThread, Kernel, Kernel::kThreads>;
  static_cast<HipQueue&>(queue).launch(reinterpret_cast<const void*>(entry), &kernel, grid, threads,
                                       local_bytes);
}

template <int kWidth, int... kOthers, class Visit>
auto with_thread_among(int lanes, Visit visit) {
  if (lanes == kWidth) return visit(HipThread<kWidth>{});
  if constexpr (sizeof...(kOthers) > 0) return with_thread_among<kOthers...>(lanes, visit);
  throw Error("this build has no kernels for this card's waves; add the card to TRIVET_HIP_ARCHS");
}

/// Calls visit(thread) with the context that suits the queue's card.
template <class Visit>
auto with_thread(const kernels::Queue& queue, Visit visit) {
  return with_thread_among<TRIVET_WAVES>(static_cast<const HipQueue&>(queue).lanes, visit);
}

}  // namespace trivet::hip
