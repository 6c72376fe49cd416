#pragma once

#include "backends/sycl/nvidia/option.h"
#include "kernels/matmul/matvec.h"

namespace trivet::sycl_backend {

/// That of the portable products. At 64 they stand in for an AMD card's, which has packed dot products.
/// So has a whole warp of NVIDIA's.
template <int kWidth>
inline constexpr auto kArithmeticAt = kWidth == 64 || (kBuiltForNvidia && kWidth == 32)
                                          ? kernels::Arithmetic::Integer
                                          : kernels::Arithmetic::Float;

}  // namespace trivet::sycl_backend
