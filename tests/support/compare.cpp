#include "support/compare.h"

#include <bit>
#include <cmath>
#include <cstdint>

namespace trivet::test {

double relative_error(std::span<const float> actual, std::span<const float> expected) {
  if (actual.size() != expected.size()) return INFINITY;
  double error = 0;
  double size = 0;
  for (size_t i = 0; i < actual.size(); ++i) {
    const double wanted = expected[i];
    error += (actual[i] - wanted) * (actual[i] - wanted);
    size += wanted * wanted;
  }
  if (!std::isfinite(error)) return INFINITY;
  return error == 0 ? 0 : std::sqrt(error / size);
}

testing::AssertionResult matches(std::span<const float> actual, std::span<const reference::Estimate> expected,
                                 int columns) {
  const std::optional<std::string> mismatch = reference::find_mismatch(actual, expected, columns);
  return mismatch ? testing::AssertionFailure() << *mismatch : testing::AssertionSuccess();
}

testing::AssertionResult same_bits(std::span<const float> actual, std::span<const float> expected) {
  if (actual.size() != expected.size()) {
    return testing::AssertionFailure() << actual.size() << " values, not " << expected.size();
  }
  for (size_t i = 0; i < actual.size(); ++i) {
    if (std::bit_cast<uint32_t>(actual[i]) == std::bit_cast<uint32_t>(expected[i])) continue;
    return testing::AssertionFailure() << "value " << i << " is " << actual[i] << ", not " << expected[i];
  }
  return testing::AssertionSuccess();
}

}  // namespace trivet::test
