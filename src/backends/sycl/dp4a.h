// Matvecs and matmuls in packed 8-bit arithmetic.
#pragma once

#include "backends/sycl/kernels.h"
#include "backends/sycl/thread.h"
#include "kernels/expert/decode.h"
#include "kernels/matmul/integer_matmul.h"

// Only Intel's GPU compiler has this builtin. It generates no dp4a from sycl::ext::oneapi::dot_acc, or from
// plain code. Releases from 2.8 read the last argument, and earlier ones ignore it.
extern "C" SYCL_EXTERNAL int __builtin_IB_dp4a_ss(int sum, int a, int b, bool saturates);

namespace trivet::sycl_backend {

/// At a device's native width a lane has 128 registers. At width 16 on Alchemist it has half as many, and the
/// matvec would spill.
template <class Self, int kWidth>
struct DecodeThread : BasicThread<Self, kWidth> {
  static constexpr int kLoadRegisters = 32;
};

template <int kWidth>
struct Dp4aThread : DecodeThread<Dp4aThread<kWidth>, kWidth> {
#ifndef TRIVET_SYCL_NVIDIA
  static int dot4(uint32_t a, uint32_t b, int sum) {
    return __builtin_IB_dp4a_ss(sum, static_cast<int>(a), static_cast<int>(b), false);
  }
#endif
};

template <int kWidth>
struct Dp4aStandIn : DecodeThread<Dp4aStandIn<kWidth>, kWidth> {};

template <kernels::Thread T>
inline constexpr IntegerKernels kIntegerKernels{kernels::matvec<T, kernels::Arithmetic::Integer>,
                                                kernels::decode_experts<T, kernels::Arithmetic::Integer>,
                                                kernels::integer_matmul<T>};

}  // namespace trivet::sycl_backend
