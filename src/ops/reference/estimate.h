// This folder has the reference for each op: a plain definition in double precision, against which every
// backend is checked. Its functions take ops with host pointers and with weights in their file form, and
// write nothing.
#pragma once

#include <optional>
#include <span>
#include <string>

namespace trivet::reference {

/// An exact value, and the variance of the error that the rounding allowed by ops.h puts on it.
struct Estimate {
  double value = 0;
  double variance = 0;

  Estimate times(double factor) const { return {value * factor, variance * factor * factor}; }
  /// The two errors count as independent.
  Estimate plus(const Estimate& other) const { return {value + other.value, variance + other.variance}; }

  /// The largest error that rounding explains.
  double tolerance() const;
};

/// Describes how `actual` differs from `expected` by more than rounding explains, if it does.
/// Where an expected value is not finite, the actual one must not be either. Rows have `columns` values.
std::optional<std::string> find_mismatch(std::span<const float> actual, std::span<const Estimate> expected,
                                         int columns);

}  // namespace trivet::reference
