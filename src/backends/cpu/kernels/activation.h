// The activations of ops/activation.h, on vectors.
#pragma once

#include "backends/cpu/simd/math.h"
#include "ops/activation_formulas.h"

namespace trivet::cpu {

inline Floats tanh_of(Floats x) {
  const Floats magnitude = x < 0.0F ? -x : x;
  const Floats decay = exp_of_negative(-2.0F * magnitude);
  const Floats large = (x < 0.0F ? decay - 1.0F : 1.0F - decay) / (1.0F + decay);
  return magnitude < kSmallTanhInput ? x * small_tanh_ratio(x * x) : large;
}

inline Floats gelu(Floats x) {
  const Floats tail = normal_tail_factor(x < 0.0F ? -x : x) * exp_of_negative(-0.5F * x * x);
  return x * (x < 0.0F ? tail : 1.0F - tail);
}

/// The activation alone.
template <SiluForm kForm = SiluForm::Quotient>
Floats activate(const Activation& activation, Floats x) {
  x = x > activation.limit ? splat(activation.limit) : x;
  using enum Activation::Function;
  switch (activation.function) {
    case Silu:
      if constexpr (kForm == SiluForm::Product) return x * sigmoid(x * activation.sharpness);
      return times_sigmoid(x, x * activation.sharpness);
    case GeluTanh:
      return times_sigmoid(x, x * (kGeluLinear + kGeluCubic * x * x));
    case Gelu:
      return gelu(x);
    case Sigmoid:
      return sigmoid(x);
    case Tanh:
      return tanh_of(x);
    case SquaredRelu:
      return x < 0.0F ? Floats{} : x * x;
    case Identity:
      break;
  }
  return x;
}

/// The activation as a gate.
template <SiluForm kForm = SiluForm::Quotient>
Floats activate(const Activation& activation, Floats gate, Floats up) {
  const Floats limit = splat(activation.limit);
  up = up > limit ? limit : up;
  up = up < -limit ? -limit : up;
  return activate<kForm>(activation, gate) * (up + activation.up_offset);
}

}  // namespace trivet::cpu
