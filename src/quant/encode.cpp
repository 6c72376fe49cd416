#include "quant/encode.h"

#include <cstring>
#include <limits>

#include "base/fail.h"
#include "base/half.h"
#include "quant/blocks.h"
#include "quant/encode_levels.h"
#include "quant/encode_low_bits.h"
#include "quant/grid_search.h"

namespace trivet {
namespace {

using encoding::f16_at_least;
using encoding::Grid;
using encoding::nearest_multiple;
using encoding::put_bits;
using encoding::WeightGroup;
using encoding::Weights;

/// Sets a block's only scale, and gives its codes.
std::array<int, 32> fit_small_block(Weights weights, float lowest, float highest, uint16_t& d) {
  const WeightGroup<32> group(weights);
  d = float_to_half(group.fit_step(lowest, highest));
  std::array<int, 32> codes{};
  group.round({half_to_float(d), 0, lowest, highest}, codes);
  return codes;
}

void encode_block(Weights weights, BlockQ8_0& block) {
  // Integer kernels negate codes, and -128 would overflow.
  const auto codes = fit_small_block(weights, -127, 127, block.d);
  for (int i = 0; i < 32; ++i) block.codes[i] = static_cast<int8_t>(codes[i]);
}

void encode_block(Weights weights, BlockQ4_0& block) {
  const auto codes = fit_small_block(weights, -8, 7, block.d);
  for (int i = 0; i < 32; ++i) put_bits(block.nibbles[i % 16], codes[i] + 8, 4, i / 16 * 4);
}

void encode_block(Weights weights, BlockQ5_0& block) {
  const auto codes = fit_small_block(weights, -16, 15, block.d);
  for (int i = 0; i < 32; ++i) {
    put_bits(block.nibbles[i % 16], codes[i] + 16, 4, i / 16 * 4);
    put_bits(block.fifth_bits[i / 8], (codes[i] + 16) >> 4, 1, i % 8);
  }
}

/// Sets all of a Q4_1 or Q5_1 block but the fifth bits, and gives its codes.
template <class Block>
std::array<int, 32> fit_offset_block(Weights weights, float highest, Block& block) {
  const WeightGroup<32> group(weights);
  const Grid ideal = group.fit_grid(highest);
  block.d = f16_at_least(ideal.step);
  block.offset = float_to_half(ideal.offset);
  std::array<int, 32> codes{};
  group.round({half_to_float(block.d), half_to_float(block.offset), 0, highest}, codes);
  for (int i = 0; i < 32; ++i) put_bits(block.nibbles[i % 16], codes[i], 4, i / 16 * 4);
  return codes;
}

void encode_block(Weights weights, BlockQ4_1& block) { fit_offset_block(weights, 15, block); }

void encode_block(Weights weights, BlockQ5_1& block) {
  const auto codes = fit_offset_block(weights, 31, block);
  for (int i = 0; i < 32; ++i) put_bits(block.fifth_bits[i / 8], codes[i] >> 4, 1, i % 8);
}

/// The grid that a Q4_K or Q5_K block can store for a group.
struct StoredGrid {
  int scale = 0;
  int minimum = 0;
  Grid grid;
};

/// Tries the six-bit scales and minimums around `ideal`, since the nearest pair is often not the best.
StoredGrid store_grid(const WeightGroup<32>& group, const Grid& ideal, float d, float d_minimum) {
  const int near_scale = std::clamp(nearest_multiple(ideal.step, d), 1, 62);
  const int near_minimum = std::clamp(nearest_multiple(-ideal.offset, d_minimum), 1, 62);
  StoredGrid best;
  float best_error = std::numeric_limits<float>::infinity();
  for (int scale = near_scale - 1; scale <= near_scale + 1; ++scale) {
    for (int minimum = near_minimum - 1; minimum <= near_minimum + 1; ++minimum) {
      const Grid grid{d * static_cast<float>(scale), -d_minimum * static_cast<float>(minimum), 0,
                      ideal.highest};
      if (const float error = group.error(grid); error < best_error) {
        best_error = error;
        best = {scale, minimum, grid};
      }
    }
  }
  return best;
}

void put_group_scales(GroupScales& groups, int group, const StoredGrid& stored) {
  if (group < 4) {
    put_bits(groups.bytes[group], stored.scale, 6, 0);
    put_bits(groups.bytes[group + 4], stored.minimum, 6, 0);
    return;
  }
  put_bits(groups.bytes[group + 4], stored.scale, 4, 0);
  put_bits(groups.bytes[group + 4], stored.minimum, 4, 4);
  put_bits(groups.bytes[group - 4], stored.scale >> 4, 2, 6);
  put_bits(groups.bytes[group], stored.minimum >> 4, 2, 6);
}

/// Sets all of a Q4_K or Q5_K block but the fifth bits, and gives its codes.
template <class Block>
std::array<int, 256> fit_grouped_block(Weights weights, float highest, Block& block) {
  std::array<Grid, 8> ideal;
  for (size_t g = 0; g < 8; ++g) ideal[g] = WeightGroup<32>(weights.subspan(g * 32)).fit_grid(highest);
  block.d = f16_at_least(std::ranges::max(ideal, {}, &Grid::step).step / 63);
  block.d_minimum = f16_at_least(std::abs(std::ranges::min(ideal, {}, &Grid::offset).offset) / 63);

  std::array<int, 256> codes{};
  for (size_t g = 0; g < 8; ++g) {
    const WeightGroup<32> group(weights.subspan(g * 32));
    const StoredGrid stored =
        store_grid(group, ideal[g], half_to_float(block.d), half_to_float(block.d_minimum));
    put_group_scales(block.groups, static_cast<int>(g), stored);
    group.round(stored.grid, std::span(codes).subspan(g * 32));
  }
  for (int i = 0; i < 256; ++i) put_bits(block.nibbles[i / 64 * 32 + i % 32], codes[i], 4, i / 32 % 2 * 4);
  return codes;
}

void encode_block(Weights weights, BlockQ4_K& block) { fit_grouped_block(weights, 15, block); }

void encode_block(Weights weights, BlockQ5_K& block) {
  const auto codes = fit_grouped_block(weights, 31, block);
  for (int i = 0; i < 256; ++i) put_bits(block.fifth_bits[i % 32], codes[i] >> 4, 1, i / 32);
}

Grid q6_grid(float d, int scale) { return {d * static_cast<float>(scale), 0, -32, 31}; }

/// How far a Q6_K group's scale may lie from the one that just reaches its extreme weight.
constexpr int kQ6Reach = 7;

int best_q6_scale(const WeightGroup<16>& group, float d) {
  const int near = std::clamp(nearest_multiple(group.extreme() / -32, d), kQ6Reach - 127, 127 - kQ6Reach);
  int best = 0;
  float best_error = std::numeric_limits<float>::infinity();
  for (int scale = near - kQ6Reach; scale <= near + kQ6Reach; ++scale) {
    if (const float error = group.error(q6_grid(d, scale)); error < best_error) {
      best_error = error;
      best = scale;
    }
  }
  return best;
}

void encode_block(Weights weights, BlockQ6_K& block) {
  float peak = 0;
  for (const float weight : weights) peak = std::max(peak, std::abs(weight));
  block.d = f16_at_least(peak / 32 / (127 - kQ6Reach));
  const float d = half_to_float(block.d);

  std::array<int, 256> codes{};
  for (size_t g = 0; g < 16; ++g) {
    const WeightGroup<16> group(weights.subspan(g * 16));
    block.scales[g] = static_cast<int8_t>(best_q6_scale(group, d));
    group.round(q6_grid(d, block.scales[g]), std::span(codes).subspan(g * 16));
  }
  for (int i = 0; i < 256; ++i) {
    put_bits(block.nibbles[i / 128 * 64 + i % 64], codes[i] + 32, 4, i / 64 % 2 * 4);
    put_bits(block.high_pairs[i / 128 * 32 + i % 32], (codes[i] + 32) >> 4, 2, i / 32 % 4 * 2);
  }
}

using encoding::encode_block;

template <class Block, size_t kWeights>
void encode_blocks(Weights weights, std::byte* blocks) {
  for (size_t first = 0; first < weights.size(); first += kWeights, blocks += sizeof(Block)) {
    Block block{};
    encode_block(weights.subspan(first, kWeights), block);
    std::memcpy(blocks, &block, sizeof block);
  }
}

template <uint16_t (*kNarrow)(float)>
void encode_16_bit(Weights weights, std::byte* values) {
  for (const float weight : weights) {
    const uint16_t bits = kNarrow(weight);
    std::memcpy(values, &bits, sizeof bits);
    values += sizeof bits;
  }
}

}  // namespace

void encode_weights(TensorType type, std::span<const float> weights, std::byte* blocks) {
  switch (type) {
    case TensorType::F32:
      std::memcpy(blocks, weights.data(), weights.size_bytes());
      return;
    case TensorType::F16:
      return encode_16_bit<float_to_half>(weights, blocks);
    case TensorType::BF16:
      return encode_16_bit<float_to_bfloat>(weights, blocks);
    case TensorType::Q8_0:
      return encode_blocks<BlockQ8_0, 32>(weights, blocks);
    case TensorType::Q4_0:
      return encode_blocks<BlockQ4_0, 32>(weights, blocks);
    case TensorType::Q5_0:
      return encode_blocks<BlockQ5_0, 32>(weights, blocks);
    case TensorType::Q4_K:
      return encode_blocks<BlockQ4_K, 256>(weights, blocks);
    case TensorType::Q5_K:
      return encode_blocks<BlockQ5_K, 256>(weights, blocks);
    case TensorType::Q6_K:
      return encode_blocks<BlockQ6_K, 256>(weights, blocks);
    case TensorType::MXFP4:
      return encode_blocks<BlockMXFP4, 32>(weights, blocks);
    case TensorType::Q4_1:
      return encode_blocks<BlockQ4_1, 32>(weights, blocks);
    case TensorType::Q5_1:
      return encode_blocks<BlockQ5_1, 32>(weights, blocks);
    case TensorType::IQ4_NL:
      return encode_blocks<BlockIQ4_NL, 32>(weights, blocks);
    case TensorType::IQ4_XS:
      return encode_blocks<BlockIQ4_XS, 256>(weights, blocks);
    case TensorType::Q2_0:
      return encode_blocks<BlockQ2_0, 64>(weights, blocks);
    case TensorType::Q1_0:
      return encode_blocks<BlockQ1_0, 128>(weights, blocks);
    default:
      fail("Trivet cannot write {}", type_info(type).name);
  }
}

}  // namespace trivet
