#include "quant/encode_levels.h"

#include <algorithm>

namespace trivet::encoding {
namespace {

/// Finds the levels that best approximate 32 weights.
class LevelSearch {
 public:
  explicit constexpr LevelSearch(const Levels& levels) : levels_(levels) {
    for (int cell = 0; cell < kCells; ++cell) {
      const auto distance = [&](int code) {
        const int quarters = 4 * levels[code] - (2 * (cell - kCells / 2) + 1);
        return quarters * quarters;
      };
      for (uint8_t code = 1; code < 16; ++code) {
        if (distance(code) < distance(nearest_[cell])) nearest_[cell] = code;
      }
    }
  }

  int nearest_code(float weight, float scale) const {
    const float cell = (scale == 0 ? 0 : weight / scale) * 2 + kCells * 0.5F;
    return nearest_[static_cast<int>(std::clamp(cell, 0.0F, kCells - 1.0F))];
  }

  /// The sum of squared errors, in a double because MXFP4's scales span all floats.
  double error(Weights weights, float scale) const {
    double sum = 0;
    for (const float weight : weights) {
      const double miss = double{scale} * levels_[nearest_code(weight, scale)] - weight;
      sum += miss * miss;
    }
    return sum;
  }

  /// The least-squares scale for the levels that `scale` gives.
  float refit(Weights weights, float scale) const {
    float cross = 0;
    float squares = 0;
    for (const float weight : weights) {
      const auto level = static_cast<float>(levels_[nearest_code(weight, scale)]);
      cross += level * weight;
      squares += level * level;
    }
    return cross / squares;
  }

  void put_codes(Weights weights, float scale, std::span<uint8_t> nibbles) const {
    for (int i = 0; i < 32; ++i) put_bits(nibbles[i % 16], nearest_code(weights[i], scale), 4, i / 16 * 4);
  }

 private:
  /// Levels are whole numbers, so all values in a cell of width 0.5 have the same nearest level.
  static constexpr int kCells = 512;

  Levels levels_;
  std::array<uint8_t, kCells> nearest_{};
};

constexpr LevelSearch kMxfp4Search(BlockMXFP4::kLevels);
constexpr LevelSearch kIq4Search(BlockIQ4_NL::kLevels);

/// The value that is farthest from zero.
float extreme_of(Weights values) {
  return std::ranges::max(values, {}, [](float value) { return std::abs(value); });
}

/// Tries scales that put the largest-magnitude weight near either end of the levels, and keeps the best.
float fit_iq4_scale(Weights weights) {
  const float extreme = extreme_of(weights);
  float best = 0;
  double best_error = kIq4Search.error(weights, 0);
  for (const float end :
       {-139.0F, -133.0F, -127.0F, -121.0F, -115.0F, 101.0F, 107.0F, 113.0F, 119.0F, 125.0F}) {
    const float scale = kIq4Search.refit(weights, extreme / end);
    if (const double error = kIq4Search.error(weights, scale); error < best_error) {
      best_error = error;
      best = scale;
    }
  }
  return best;
}

}  // namespace

void encode_block(Weights weights, BlockMXFP4& block) {
  // This puts the extreme weight between 8 and 16. The last level is 12, so the next exponent may do better.
  block.exponent = static_cast<uint8_t>(std::max(std::ilogb(extreme_of(weights)), -125) + 125);
  if (kMxfp4Search.error(weights, 2 * block.scale()) < kMxfp4Search.error(weights, block.scale()))
    ++block.exponent;
  kMxfp4Search.put_codes(weights, block.scale(), block.nibbles);
}

void encode_block(Weights weights, BlockIQ4_NL& block) {
  block.d = float_to_half(fit_iq4_scale(weights));
  kIq4Search.put_codes(weights, half_to_float(block.d), block.nibbles);
}

void encode_block(Weights weights, BlockIQ4_XS& block) {
  std::array<float, 8> ideal{};
  for (size_t g = 0; g < 8; ++g) ideal[g] = fit_iq4_scale(weights.subspan(g * 32, 32));
  block.d = f16_at_least(extreme_of(ideal) / -32);
  const float d = half_to_float(block.d);
  for (size_t g = 0; g < 8; ++g) {
    const int scale = std::clamp(nearest_multiple(ideal[g], d), -32, 31);
    put_bits(block.scale_nibbles[g / 2], scale + 32, 4, static_cast<int>(g % 2 * 4));
    block.scale_pairs |= ((scale + 32) >> 4) << (2 * g);
    kIq4Search.put_codes(weights.subspan(g * 32, 32), d * static_cast<float>(scale),
                         std::span(block.nibbles).subspan(g * 16));
  }
}

}  // namespace trivet::encoding
