#include "reference/rounding.h"

#include <algorithm>
#include <cmath>

namespace trivet::reference {
namespace {

double grid_variance(double step) { return step * step / 12; }

void add_rounding(std::span<Estimate> values, double variance) {
  // Zero is on every grid, so no value errs by more than its own size.
  for (Estimate& x : values) x.variance += std::min(variance, x.value * x.value);
}

}  // namespace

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

double largest_magnitude(std::span<const Estimate> values) {
  double largest = 0;
  for (const Estimate& x : values) largest = std::max(largest, std::abs(x.value));
  return largest;
}

}  // namespace trivet::reference
