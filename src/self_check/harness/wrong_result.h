#pragma once

#include <span>
#include <string_view>

#include "base/error.h"
#include "ops/reference/estimate.h"

namespace trivet {

/// A device ran an op, and gave what the op's reference does not allow.
class WrongResult : public Error {
 public:
  using Error::Error;
};

/// Throws a WrongResult, which ends with `shape`, if rounding does not explain the difference.
inline void require_match(std::span<const float> actual, std::span<const reference::Estimate> expected,
                          int columns, std::string_view shape) {
  if (const auto mismatch = reference::find_mismatch(actual, expected, columns)) {
    throw WrongResult(*mismatch + " (" + std::string(shape) + ")");
  }
}

}  // namespace trivet
