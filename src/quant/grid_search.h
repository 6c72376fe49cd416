// Finds the evenly spaced values that best approximate a small group of weights.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <span>

namespace trivet::encoding {

/// The values step * code + offset, for the whole codes from `lowest` to `highest`.
struct Grid {
  float step = 0;
  float offset = 0;
  float lowest = 0;
  float highest = 0;
};

/// Four floats, which every 64-bit processor handles at once.
inline constexpr int kLanes = 4;
using Lanes = float __attribute__((vector_size(kLanes * sizeof(float))));

template <int kSize>
class WeightGroup {
 public:
  explicit WeightGroup(std::span<const float> weights) {
    std::memcpy(values_.data(), weights.data(), sizeof values_);
    float squares = 0;
    for (const float weight : weights.first(kSize)) {
      smallest_ = std::min(smallest_, weight);
      largest_ = std::max(largest_, weight);
      squares += weight * weight;
    }
    // Large weights matter more to a model than their share of the squared error says.
    const float inverse_mean_square = inverse(squares / kSize);
    for (int i = 0; i < kVectors; ++i)
      importance_[i] = 1 + kEmphasis * inverse_mean_square * values_[i] * values_[i];
  }

  /// The weight that is farthest from zero.
  float extreme() const { return largest_ > -smallest_ ? largest_ : smallest_; }

  /// Each weight's nearest code.
  void round(const Grid& grid, std::span<int> codes) const {
    const Vectors nearest = nearest_codes(grid);
    for (int i = 0; i < kSize; ++i) codes[i] = static_cast<int>(nearest[i / kLanes][i % kLanes]);
  }

  float error(const Grid& grid) const {
    const Vectors codes = nearest_codes(grid);
    return weighted_sum([&](int i) {
      const Lanes miss = grid.step * codes[i] + grid.offset - values_[i];
      return miss * miss;
    });
  }

  /// The best step for a grid without an offset. The extreme weight goes near `lowest`, the longer side.
  float fit_step(float lowest, float highest) const {
    float best_step = 0;
    float best_gain = 0;
    for (int trial = -kTrials; trial <= kTrials; ++trial) {
      const Vectors codes = nearest_codes({extreme() / (lowest + stretch(trial)), 0, lowest, highest});
      const float cross = weighted_sum([&](int i) { return codes[i] * values_[i]; });
      const float step = cross * inverse(weighted_sum([&](int i) { return codes[i] * codes[i]; }));
      // With the least-squares step, the error is the weights' sum of squares minus `step * cross`.
      if (step * cross > best_gain) {
        best_gain = step * cross;
        best_step = step;
      }
    }
    return best_step;
  }

  /// The best grid with codes from 0 to `highest` and an offset of at most 0.
  Grid fit_grid(float highest) const {
    Grid best{(largest_ - smallest_) / highest, smallest_, 0, highest};
    float best_error = error(best);
    for (int trial = -kTrials; trial <= kTrials; ++trial) {
      const float step = (largest_ - smallest_) / (highest + stretch(trial));
      // Trials take turns at pinning the lower end and the upper end.
      const Grid grid = refit({step, trial % 2 == 0 ? smallest_ : largest_ - step * highest, 0, highest});
      if (const float grid_error = error(grid); grid_error < best_error) {
        best_error = grid_error;
        best = grid;
      }
    }
    return best;
  }

 private:
  static constexpr int kVectors = kSize / kLanes;
  static constexpr int kTrials = 10;
  static constexpr float kEmphasis = 0.25F;

  using Vectors = std::array<Lanes, kVectors>;

  static float inverse(float value) { return std::abs(value) > 1e-30F ? 1 / value : 0; }

  /// Trials widen or narrow the span of the codes by up to one code.
  static float stretch(int trial) { return static_cast<float>(trial) / kTrials; }

  Vectors nearest_codes(const Grid& grid) const {
    // Floats of this size lie 1 apart, so adding it rounds.
    constexpr float kRounder = 0x1.8p23F;
    const float scale = inverse(grid.step);
    Vectors codes;
    for (int i = 0; i < kVectors; ++i) {
      Lanes code = (values_[i] - grid.offset) * scale;
      code = code > grid.lowest ? code : grid.lowest;
      code = code < grid.highest ? code : grid.highest;
      codes[i] = code + kRounder - kRounder;
    }
    return codes;
  }

  template <class Term>
  float weighted_sum(const Term& term) const {
    Lanes sum{};
    for (int i = 0; i < kVectors; ++i) sum += importance_[i] * term(i);
    return (sum[0] + sum[1]) + (sum[2] + sum[3]);
  }

  /// The least-squares grid for the codes that `grid` gives.
  Grid refit(Grid grid) const {
    const Vectors codes = nearest_codes(grid);
    const float count = weighted_sum([](int) { return 1.0F; });
    const float value_sum = weighted_sum([&](int i) { return values_[i]; });
    const float code_sum = weighted_sum([&](int i) { return codes[i]; });
    const float squares = weighted_sum([&](int i) { return codes[i] * codes[i]; });
    const float cross = weighted_sum([&](int i) { return codes[i] * values_[i]; });
    const float offset =
        (squares * value_sum - code_sum * cross) * inverse(count * squares - code_sum * code_sum);
    grid.offset = std::min(offset, 0.0F);
    grid.step = std::max((cross - grid.offset * code_sum) * inverse(squares), 0.0F);
    return grid;
  }

  Vectors values_;
  Vectors importance_;
  /// The range of the weights, widened to include 0.
  float smallest_ = 0;
  float largest_ = 0;
};

}  // namespace trivet::encoding
