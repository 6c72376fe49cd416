#include "ops/reference/estimate.h"

#include <fmt/format.h>

#include <cmath>

namespace trivet::reference {
namespace {

/// A sum of independent rounding errors exceeds 7 standard deviations with a chance below 2 exp(-7^2 / 2) =
/// 5e-11.
constexpr double kMaxDeviations = 7;

/// The limit on the root mean square of `count` errors, in deviations. It catches a small fault that is
/// everywhere. The coarsest allowed rounding gives 1, give or take 0.7 / sqrt(count); a quarter is added
/// because the outputs of one token share the errors of its few hundred inputs.
double max_typical_deviations(size_t count) { return 1.25 + 4 / std::sqrt(static_cast<double>(count)); }

bool agrees(double actual, const Estimate& expected) {
  if (!std::isfinite(expected.value)) return !std::isfinite(actual);
  return std::abs(actual - expected.value) <= expected.tolerance();
}

}  // namespace

double Estimate::tolerance() const { return kMaxDeviations * std::sqrt(variance); }

std::optional<std::string> find_mismatch(std::span<const float> actual, std::span<const Estimate> expected,
                                         int columns) {
  if (actual.size() != expected.size())
    return fmt::format("{} values, not {}", actual.size(), expected.size());
  size_t wrong = 0;
  size_t first_wrong = 0;
  size_t rounded = 0;
  double squares = 0;
  for (size_t i = 0; i < actual.size(); ++i) {
    if (!agrees(actual[i], expected[i])) {
      if (wrong++ == 0) first_wrong = i;
    } else if (std::isfinite(expected[i].value) && expected[i].variance > 0) {
      const double error = actual[i] - expected[i].value;
      squares += error * error / expected[i].variance;
      ++rounded;
    }
  }
  if (wrong > 0) {
    const Estimate& wanted = expected[first_wrong];
    return fmt::format(
        "{} of {} values are wrong; the first, in row {} and column {}, is {}, not {:.7g} +- {:.2g}", wrong,
        actual.size(), first_wrong / columns, first_wrong % columns, actual[first_wrong], wanted.value,
        wanted.tolerance());
  }
  if (rounded == 0) return std::nullopt;
  const double typical = std::sqrt(squares / static_cast<double>(rounded));
  if (typical <= max_typical_deviations(rounded)) return std::nullopt;
  return fmt::format("the errors are {:.2f} times as large as the allowed rounding makes them", typical);
}

}  // namespace trivet::reference
