// CUDA's primitives, and its launch template. A .cu file includes this before any kernel.
#pragma once

#define TRIVET_DEVICE __device__ __forceinline__

#include <cuda_fp16.h>

#include "backends/cuda/ptx/look_up.cuh"
#include "backends/cuda/queue.h"
#include "kernels/bf16.h"

namespace trivet::cuda {

struct CudaThread {
  static constexpr int kLanes = 32;
  static constexpr int kMatvecThreads = 512;
  static constexpr int kLoadRegisters = 64;

  TRIVET_DEVICE int id() const { return static_cast<int>(threadIdx.x); }

  TRIVET_DEVICE kernels::Grid group() const {
    return {static_cast<int>(blockIdx.x), static_cast<int>(blockIdx.y), static_cast<int>(blockIdx.z)};
  }

  TRIVET_DEVICE std::byte* local() const {
    extern __shared__ __align__(128) std::byte memory[];
    return memory;
  }

  TRIVET_DEVICE void barrier() const { __syncthreads(); }
  TRIVET_DEVICE void local_barrier() const { __syncthreads(); }
  TRIVET_DEVICE uint32_t shuffle_xor(uint32_t word, int mask) const {
    return __shfl_xor_sync(~0U, word, mask);
  }

  TRIVET_DEVICE int count(int* counter) const {
#if __CUDA_ARCH__ >= 700
    int before;
    asm volatile("atom.acq_rel.gpu.global.add.s32 %0, [%1], 1;" : "=r"(before) : "l"(counter) : "memory");
#else
    __threadfence();
    const int before = atomicAdd(counter, 1);
    __threadfence();
#endif
    return before;
  }

  /// Programmatic dependent launch: waits for the kernel before, and lets the next one start. So at most two
  /// overlap.
  TRIVET_DEVICE void wait_for_previous() const {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait; griddepcontrol.launch_dependents;" ::: "memory");
#endif
  }

  static TRIVET_DEVICE kernels::Words4 stream(const kernels::Words4* memory) {
#if __CUDA_ARCH__ >= 750
    kernels::Words4 words;
    asm volatile("ld.global.nc.L1::no_allocate.L2::128B.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                 : "l"(memory));
    return words;
#else
    return *memory;
#endif
  }

  /// `memory` and `bytes` are multiples of 16.
  static TRIVET_DEVICE void prefetch([[maybe_unused]] const std::byte* memory, [[maybe_unused]] int bytes) {
#if __CUDA_ARCH__ >= 900
    if (bytes > 0) asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(memory), "r"(bytes));
#endif
  }

  static TRIVET_DEVICE int dot4(uint32_t a, uint32_t b, int sum) {
    return __dp4a(static_cast<int>(a), static_cast<int>(b), sum);
  }

  template <uint64_t kLow, uint64_t kHigh>
  static TRIVET_DEVICE kernels::Words2 look_up(uint32_t nibbles) {
    return look_up_bytes<kLow, kHigh>(nibbles);
  }

  static TRIVET_DEVICE __half2 as_half2(uint32_t word) { return reinterpret_cast<const __half2&>(word); }
  static TRIVET_DEVICE uint32_t as_word(__half2 f16s) { return reinterpret_cast<const uint32_t&>(f16s); }

  static TRIVET_DEVICE kernels::Floats2 unpack_f16(uint32_t word) {
    const float2 pair = __half22float2(as_half2(word));
    return {{pair.x, pair.y}};
  }

  static TRIVET_DEVICE uint32_t pack_f16(float low, float high) {
    return as_word(__floats2half2_rn(low, high));
  }
  static TRIVET_DEVICE uint32_t pack_bf16(float low, float high) {
#if __CUDA_ARCH__ >= 800
    uint32_t pair;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
#else
    return kernels::plain_pack_bf16(low, high);
#endif
  }

  static TRIVET_DEVICE float fma(float a, float b, float c) { return fmaf(a, b, c); }
  static TRIVET_DEVICE float max(float a, float b) { return fmaxf(a, b); }
  static TRIVET_DEVICE float divide(float a, float b) { return __fdividef(a, b); }
  static TRIVET_DEVICE float rsqrt(float x) { return rsqrtf(x); }
  static TRIVET_DEVICE kernels::Floats2 cos_sin(float angle) { return {{__cosf(angle), __sinf(angle)}}; }

  static TRIVET_DEVICE float reciprocal(float x) {
    float inverse;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(x));
    return inverse;
  }

  static TRIVET_DEVICE float exp2(float x) {
    float power;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(x));
    return power;
  }

  template <kernels::AnySize Kernel>
  static int most_threads(kernels::Queue& /*queue*/) {
    return Kernel::kThreads;
  }

  template <class Kernel>
  static void launch(kernels::Queue& queue, const Kernel& kernel, kernels::Grid grid, size_t local_bytes,
                     int threads = Kernel::kThreads);
};

template <class Kernel>
concept OverlapsPrevious = Kernel::kOverlapsPrevious;

/// Keeps the argument from being copied for each thread. nvcc refuses it for Pascal.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 700
#define TRIVET_GRID_CONSTANT
#else
#define TRIVET_GRID_CONSTANT __grid_constant__
#endif

template <class Kernel, int kThreads, int kGroups>
__global__ void __launch_bounds__(kThreads, kGroups) run_kernel(const TRIVET_GRID_CONSTANT Kernel kernel) {
  const CudaThread t;
  if constexpr (!OverlapsPrevious<Kernel>) t.wait_for_previous();
  kernel(t);
}

template <class Kernel>
void CudaThread::launch(kernels::Queue& queue, const Kernel& kernel, kernels::Grid grid, size_t local_bytes,
                        int threads) {
  const auto entry = run_kernel<Kernel, Kernel::kThreads, kernels::groups_per_unit<Kernel>()>;
  static_cast<CudaQueue&>(queue).launch(reinterpret_cast<const void*>(entry), &kernel, grid, threads,
                                        local_bytes);
}

}  // namespace trivet::cuda
