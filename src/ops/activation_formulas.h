// The f32 formulas for activations that the CPU and the GPU kernels have in common. `Value` is a float or a
// SIMD vector of floats. ops/reference/functions.cpp defines the activations without them.
#pragma once

#include "ops/activation.h"

namespace trivet {

/// How a kernel rounds SiLU. The two forms can differ in the last bit, so changing an op's form changes the
/// logits of every model that uses the op.
enum class SiluForm : uint8_t {
  Quotient,  ///< x / (1 + e^-x)
  Product,   ///< x * sigmoid(x)
};

/// GELU with tanh equals x * sigmoid(kGeluLinear * x + kGeluCubic * x^3).
inline constexpr float kGeluLinear = 1.59576912F;
inline constexpr float kGeluCubic = 0.044715F * kGeluLinear;

/// Below this magnitude, (1 - e^-2x) / (1 + e^-2x) loses bits to cancellation.
inline constexpr float kSmallTanhInput = 0.25F;

/// tanh(x) / x below kSmallTanhInput, given x^2: three terms of Lambert's continued fraction.
template <class Value>
constexpr Value small_tanh_ratio(Value square) {
  return (15.0F + square) / (15.0F + 6.0F * square);
}

/// Times e^(-x^2 / 2), this is the chance that a standard normal value exceeds x = `magnitude`, within 1e-7.
/// The coefficients are from Abramowitz and Stegun, formula 7.1.26.
template <class Value>
constexpr Value normal_tail_factor(Value magnitude) {
  const Value t = 1.0F / (1.0F + 0.23164189F * magnitude);
  const Value high_terms = 1.421413741F + t * (-1.453152027F + t * 1.061405429F);
  return 0.5F * t * (0.254829592F + t * (-0.284496736F + t * high_terms));
}

}  // namespace trivet
