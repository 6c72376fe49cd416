#pragma once

#include <gtest/gtest.h>

#include <span>

namespace trivet::test {

/// |actual - expected| / |expected| in the L2 norm. Infinite if the sizes differ or a value is not finite.
double relative_error(std::span<const float> actual, std::span<const float> expected);

testing::AssertionResult same_bits(std::span<const float> actual, std::span<const float> expected);

}  // namespace trivet::test
