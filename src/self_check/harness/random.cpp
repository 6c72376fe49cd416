#include "self_check/harness/random.h"

#include <cmath>

namespace trivet {

/// SplitMix64.
uint64_t Random::bits() {
  uint64_t z = state_ += 0x9E3779B97F4A7C15U;
  z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9U;
  z = (z ^ (z >> 27)) * 0x94D049BB133111EBU;
  return z ^ (z >> 31);
}

int Random::below(int limit) { return static_cast<int>(bits() % static_cast<uint64_t>(limit)); }

float Random::uniform(float low, float high) {
  return low + (high - low) * static_cast<float>(bits() >> 40) * 0x1p-24F;
}

std::vector<float> Random::normals(size_t count, float deviation) {
  // The sum of four uniform values has a variance of 1/3.
  const float factor = deviation * std::sqrt(3.0F);
  std::vector<float> values(count);
  for (float& value : values) {
    const uint64_t word = bits();
    const uint64_t sum = (word & 0xFFFF) + (word >> 16 & 0xFFFF) + (word >> 32 & 0xFFFF) + (word >> 48);
    value = (static_cast<float>(sum) * 0x1p-16F - 2) * factor;
  }
  return values;
}

std::vector<float> Random::rows(int count, size_t columns, const RowEdit& edit) {
  std::vector<float> values = normals(count * columns);
  for (int row = 0; edit && row < count; ++row) edit(row, std::span(values).subspan(row * columns, columns));
  return values;
}

std::vector<float> Random::gains(size_t count) {
  std::vector<float> values(count);
  for (float& value : values) value = uniform(0.5F, 2);
  return values;
}

}  // namespace trivet
