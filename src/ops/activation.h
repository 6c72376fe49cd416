#pragma once

#include <cstdint>
#include <limits>

namespace trivet {

/// The activation of a PointwiseOp, a GatedProjectOp or a MixExpertsOp. With f the chosen function:
///
///     alone:      f(min(x, limit))
///     as a gate:  f(min(gate, limit)) * (clamp(up, -limit, limit) + up_offset)
///
/// The default is SiLU, which as a gate gives SwiGLU. A NaN in gives a NaN out.
struct Activation {
  enum class Function : uint8_t {
    Identity,
    Silu,      ///< x * sigmoid(sharpness * x)
    GeluTanh,  ///< x / 2 * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 x^3)))
    Gelu,      ///< x / 2 * (1 + erf(x / sqrt(2)))
    Sigmoid,
    Tanh,
    SquaredRelu,  ///< max(x, 0)^2
  };

  Function function = Function::Silu;
  float limit = std::numeric_limits<float>::infinity();
  float sharpness = 1;  ///< only Silu reads it
  float up_offset = 0;
};

}  // namespace trivet
