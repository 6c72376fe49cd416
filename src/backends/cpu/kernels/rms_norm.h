#pragma once

#include <cmath>

#include "backends/cpu/simd/math.h"
#include "ops/ops.h"

namespace trivet::cpu {

/// Applies an RmsNorm to a row as the row is read.
class NormalizedRow {
 public:
  NormalizedRow(const float* x, int size, const RmsNorm& norm) : x_(x), weight_(norm.weight), size_(size) {
    if (weight_ == nullptr) return;
    Floats squares{};
    for (int i = 0; i < size; i += kLanes) {
      const Floats value = load_up_to(size - i, x + i);
      squares = multiply_add(value, value, squares);
    }
    scale_ = 1 / std::sqrt(sum_of_lanes(squares) / static_cast<float>(size) + norm.epsilon);
  }

  /// Writes `count` values, rounded up to whole vectors.
  void read(int first, int count, float* out) const {
    for (int i = first; i < first + count; i += kLanes) {
      Floats value = load_up_to(size_ - i, x_ + i);
      if (weight_ != nullptr) value = value * scale_ * load_up_to(size_ - i, weight_ + i);
      store(value, out + (i - first));
    }
  }

 private:
  const float* x_;
  const float* weight_;
  int size_;
  float scale_ = 1;
};

}  // namespace trivet::cpu
