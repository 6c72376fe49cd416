#pragma once

#include <gtest/gtest.h>

#include <span>

#include "ops/reference/estimate.h"

namespace trivet::test {

/// |actual - expected| / |expected| in the L2 norm. Infinite if the sizes differ or a value is not finite.
double relative_error(std::span<const float> actual, std::span<const float> expected);

/// Each value, and all of them together, err by no more than the rounding that ops.h allows.
testing::AssertionResult matches(std::span<const float> actual, std::span<const reference::Estimate> expected,
                                 int columns);

testing::AssertionResult same_bits(std::span<const float> actual, std::span<const float> expected);

}  // namespace trivet::test
