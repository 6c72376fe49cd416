#pragma once

#include "kernels/product/matvec.h"

namespace trivet::sycl_backend {

/// That of the portable products. At 64 they stand in for an AMD card's, which has packed dot products.
template <int kWidth>
inline constexpr auto kArithmeticAt =
    kWidth == 64 ? kernels::Arithmetic::Integer : kernels::Arithmetic::Float;

}  // namespace trivet::sycl_backend
