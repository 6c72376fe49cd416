#pragma once

#include <array>

#include "quant/tensor_type.h"

namespace trivet::test {

/// For long tests of shapes and activations. Each other format shares its GPU kernels with one of these, and
/// differs only in how it decodes.
inline constexpr std::array kOneFormatPerKernel = [] {
  using enum TensorType;
  constexpr std::array kTypes{F32, F16, BF16, Q8_0, Q4_0, Q5_0, Q4_K, Q5_K, Q6_K, MXFP4, IQ4_XS, Q2_K, IQ3_S};
  std::array<TypeInfo, kTypes.size()> formats{};
  for (size_t i = 0; i < kTypes.size(); ++i) formats[i] = type_info(kTypes[i]);
  return formats;
}();

}  // namespace trivet::test
