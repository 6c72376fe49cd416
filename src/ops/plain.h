// Unfused ops, with which a new model can be correct before it has fused kernels. They compute in f32
// throughout, need no alignment, and do nothing if there are no rows. ops/ops.h has the rules for all ops.
#pragma once

#include "ops/activation.h"

namespace trivet {

/// For each row: out = (x - center) / sqrt(mean((x - center)^2) + epsilon) * weight + bias.
struct NormOp {
  enum class Kind : uint8_t {
    Rms,    ///< center = 0
    Layer,  ///< center = mean(x)
  };

  Kind kind = Kind::Rms;
  const float* x = nullptr;  ///< [rows][columns]
  int rows = 0;
  int columns = 0;
  /// [columns] each, or null for 1 and for 0. They are model weights: no op may write them.
  const float* weight = nullptr;
  const float* bias = nullptr;
  float epsilon = 0;
  float* out = nullptr;     ///< [rows][columns]; either `x` itself, or not overlapping it
  bool accumulate = false;  ///< adds the result to `out`
  /// One model weight, or null. It multiplies what is stored, after that addition.
  const float* out_scale = nullptr;
};

/// out = scale * activation(input_scale * x). With `times`, the activation acts as a gate, and `times` is its
/// `up`. For example, a soft cap c is Tanh with input_scale = 1 / c and scale = c.
struct PointwiseOp {
  const float* x = nullptr;  ///< [rows][columns]
  int rows = 0;
  int columns = 0;
  float input_scale = 1;
  Activation activation{.function = Activation::Function::Identity};
  float scale = 1;
  const float* times = nullptr;  ///< [rows][columns], or null
  float* out = nullptr;          ///< [rows][columns]; either one of the inputs, or not overlapping them
  bool accumulate = false;       ///< adds the result to `out`
  /// The floats from one row of each array to the next, where 0 means `columns`.
  int x_stride = 0;
  int times_stride = 0;
  int out_stride = 0;

  /// Where a row starts in an array with one of those strides.
  constexpr int64_t row_start(int row, int stride) const {
    return int64_t{row} * (stride != 0 ? stride : columns);
  }
};

}  // namespace trivet
