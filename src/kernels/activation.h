// The activations of ops/activation.h. The function is chosen at run time, so it costs no instantiations.
#pragma once

#include "kernels/numbers.h"
#include "ops/activation_formulas.h"

namespace trivet::kernels {

template <Thread T>
TRIVET_DEVICE float tanh(float x) {
  const float magnitude = x < 0 ? -x : x;
  if (magnitude < kSmallTanhInput) return x * small_tanh_ratio(x * x);
  const float decay = T::exp2(-2 * kLog2E * magnitude);
  return T::divide(x < 0 ? decay - 1 : 1 - decay, 1 + decay);
}

template <Thread T>
TRIVET_DEVICE float gelu(float x) {
  const float tail = normal_tail_factor(x < 0 ? -x : x) * T::exp2(-0.5F * kLog2E * x * x);
  return x * (x < 0 ? tail : 1 - tail);
}

/// x * sigmoid(a x + b x^3), which covers SiLU and GELU with tanh without a branch. A matmul's epilogue fuses
/// only these, because it is unrolled in every instantiation.
struct CubicGate {
  float linear = 0;  ///< a and b, times -log2(e)
  float cubic = 0;

  static constexpr CubicGate silu(float sharpness) { return {-kLog2E * sharpness, 0}; }
  static constexpr CubicGate gelu_tanh() { return {-kLog2E * kGeluLinear, -kLog2E * kGeluCubic}; }

  template <Thread T>
  TRIVET_DEVICE float apply(float x) const {
    return T::divide(x, 1.0F + T::exp2(x * T::fma(cubic * x, x, linear)));
  }
};

/// The activation alone. Its comparisons, unlike T::max, keep a NaN.
template <Thread T, SiluForm kForm = SiluForm::Quotient>
TRIVET_DEVICE float activate(const Activation& activation, float x) {
  using Function = Activation::Function;
  const float limit = activation.limit;
  x = x > limit ? limit : x;
  if (activation.function == Function::Silu) {
    if constexpr (kForm == SiluForm::Product) return x * sigmoid<T>(activation.sharpness * x);
    return CubicGate::silu(activation.sharpness).apply<T>(x);
  }
  if (activation.function == Function::GeluTanh) return CubicGate::gelu_tanh().apply<T>(x);
  if (activation.function == Function::Gelu) return gelu<T>(x);
  if (activation.function == Function::Sigmoid) return sigmoid<T>(x);
  if (activation.function == Function::Tanh) return tanh<T>(x);
  if (activation.function == Function::SquaredRelu) return x < 0 ? 0 : x * x;
  return x;
}

/// What a gate multiplies: clamp(up, -limit, limit) + offset.
struct UpClamp {
  float limit = 0;
  float offset = 0;

  static constexpr UpClamp of(const Activation& activation) {
    return {activation.limit, activation.up_offset};
  }

  constexpr float apply(float up) const {
    const float most = limit;
    up = up > most ? most : up;
    return (up < -most ? -most : up) + offset;
  }
};

/// The activation as a gate.
template <Thread T, SiluForm kForm = SiluForm::Quotient>
TRIVET_DEVICE float activate(const Activation& activation, float gate, float up) {
  return activate<T, kForm>(activation, gate) * UpClamp::of(activation).apply(up);
}

}  // namespace trivet::kernels
