#include "ops/reference/rounding.h"

#include <algorithm>
#include <cmath>

namespace trivet::reference {
namespace {

void add_rounding(std::span<Estimate> values, double variance) {
  // Zero is on every grid, so no value errs by more than its own size.
  for (Estimate& x : values) x.variance += std::min(variance, x.value * x.value);
}

}  // namespace

double grid_variance(double step) { return step * step / 12; }

double f32_variance(double magnitude) { return magnitude * magnitude * 0x1p-46; }

double variance_at_11_bits(std::span<const Estimate> values) {
  return grid_variance(largest_magnitude(values) * 0x1p-10);
}

void round_to_11_bits(std::span<Estimate> values) { add_rounding(values, variance_at_11_bits(values)); }

void round_to_8_bits(std::span<Estimate> values, size_t block) {
  for (size_t first = 0; first < values.size(); first += block) {
    const std::span<Estimate> part = values.subspan(first, std::min(block, values.size() - first));
    add_rounding(part, grid_variance(largest_magnitude(part) / 127));
  }
}

void round_to_4_bits(std::span<Estimate> values, size_t block) {
  constexpr double kDeviations = 7;
  for (size_t first = 0; first < values.size(); first += block) {
    const std::span<Estimate> part = values.subspan(first, std::min(block, values.size() - first));
    const auto [least, most] = std::ranges::minmax(part, {}, &Estimate::value);
    const double step = (most.value >= -least.value ? most.value : least.value) / -8;
    if (step == 0) continue;
    const double doubt = kDeviations * std::sqrt(std::ranges::max(part, {}, &Estimate::variance).variance);
    const bool may_change_sign = std::abs(most.value + least.value) < doubt;
    for (Estimate& x : part) {
      const double nearest = std::round(x.value / step);
      const bool is_near_a_tie = std::abs(step) / 2 - std::abs(x.value - nearest * step) < doubt;
      x.value = std::min(nearest, 7.0) * step;
      if (is_near_a_tie || may_change_sign) x.variance += step * step / 4;
    }
  }
}

Estimate stored_as(TensorType type, Estimate x) {
  const int bits = type == TensorType::F32 ? 24 : type == TensorType::F16 ? 11 : 8;
  const int least_exponent = type == TensorType::F16 ? -14 : -126;
  const int exponent = std::isfinite(x.value) ? std::max(std::ilogb(x.value), least_exponent) : 0;
  return {x.value, x.variance + grid_variance(std::ldexp(1, exponent - bits + 1))};
}

double largest_magnitude(std::span<const Estimate> values) {
  double largest = 0;
  for (const Estimate& x : values) largest = std::max(largest, std::abs(x.value));
  return largest;
}

}  // namespace trivet::reference
