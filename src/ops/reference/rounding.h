// The roundings that ops.h allows, as variances. Rounding to a grid errs evenly within half a step to
// either side, so its variance is step^2 / 12. Errors of different values count as independent.
#pragma once

#include <span>

#include "ops/reference/estimate.h"
#include "quant/tensor_type.h"

namespace trivet::reference {

double grid_variance(double step);

/// The variance of a few f32 operations whose operands are as large as `magnitude`.
double f32_variance(double magnitude);

/// The error of keeping 11 significant bits, relative to the largest of `values`.
double variance_at_11_bits(std::span<const Estimate> values);

/// Adds that error to each value.
void round_to_11_bits(std::span<Estimate> values);

/// Adds the error of 8-bit codes with one scale for each `block` values.
void round_to_8_bits(std::span<Estimate> values, size_t block);

/// Rounds to the codes of Q4_0, with one scale for each `block` values. That error is too large to leave to a
/// variance, which grows only for the values that their own error could give another code.
void round_to_4_bits(std::span<Estimate> values, size_t block);

/// Adds the error of storing a value as F32, F16 or BF16.
Estimate stored_as(TensorType type, Estimate x);

double largest_magnitude(std::span<const Estimate> values);

}  // namespace trivet::reference
