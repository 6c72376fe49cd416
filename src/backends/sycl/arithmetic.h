#pragma once

#include "backends/sycl/nvidia/option.h"
#include "kernels/matmul/matvec.h"

namespace trivet::sycl_backend {

/// The arithmetic of the portable matmuls. Width 64 stands in for an AMD card, which has packed integer dot
/// products, as a whole NVIDIA warp does.
template <int kWidth>
inline constexpr auto kArithmeticAt = kWidth == 64 || (kBuiltForNvidia && kWidth == 32)
                                          ? kernels::Arithmetic::Integer
                                          : kernels::Arithmetic::Float;

}  // namespace trivet::sycl_backend
