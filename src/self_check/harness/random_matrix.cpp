// Random weights in every format.
#include <cmath>
#include <cstddef>
#include <cstring>
#include <type_traits>

#include "base/half.h"
#include "quant/blocks.h"
#include "quant/codebook_blocks.h"
#include "quant/level_blocks.h"
#include "quant/low_bit_blocks.h"
#include "self_check/harness/random.h"

namespace trivet {
namespace {

/// Half the range of unsigned codes. A block's minimum or offset is about that, so weights lie around zero.
template <class Block>
constexpr float middle_code() {
  if constexpr (requires { &Block::fifth_bits; }) return 15.5F;
  return std::is_same_v<Block, BlockQ2_K> ? 1.5F : 7.5F;
}

template <class Block>
void set_scale([[maybe_unused]] Random& random, float d, Block& block) {
  block.d = float_to_half(d);
  if constexpr (requires { block.d_minimum; })
    block.d_minimum = float_to_half(d * middle_code<Block>() * random.uniform(0.8F, 1.2F));
  if constexpr (requires { block.offset; })
    block.offset = float_to_half(-d * middle_code<Block>() * random.uniform(0.8F, 1.2F));
}

void set_scale(Random& /*random*/, float d, BlockIQ1_M& block) {
  const uint16_t half = float_to_half(d);
  for (int i = 0; i < 4; ++i) block.scales[i] = (block.scales[i] & 0xFFF) | (half >> (4 * i) << 12);
}

/// Fills `matrix` with random blocks. `unit` is the scale at which a block's weights have the wanted size.
template <class Block>
void fill_blocks(Random& random, float unit, StoredMatrix& matrix) {
  for (std::byte& byte : matrix.bytes) byte = static_cast<std::byte>(random.bits());
  for (size_t at = 0; at < matrix.bytes.size(); at += sizeof(Block)) {
    Block block;
    std::memcpy(&block, &matrix.bytes[at], sizeof block);
    const float d = unit * random.uniform(0.5F, 1.5F) * (random.below(2) == 0 ? 1.0F : -1.0F);
    set_scale(random, d, block);
    std::memcpy(&matrix.bytes[at], &block, sizeof block);
  }
}

void fill_mxfp4(Random& random, float unit, StoredMatrix& matrix) {
  for (std::byte& byte : matrix.bytes) byte = static_cast<std::byte>(random.bits());
  for (size_t at = 0; at < matrix.bytes.size(); at += sizeof(BlockMXFP4))
    matrix.bytes[at] = static_cast<std::byte>(128 + std::ilogb(unit * random.uniform(0.7F, 2.1F)));
}

/// Without a tensor scale, weights of this size need the smallest E4M3 scales, the subnormal ones among them.
void fill_nvfp4(Random& random, float unit, StoredMatrix& matrix) {
  for (std::byte& byte : matrix.bytes) byte = static_cast<std::byte>(random.bits());
  for (size_t at = 0; at < matrix.bytes.size(); at += sizeof(BlockNVFP4)) {
    for (size_t group = 0; group < sizeof BlockNVFP4::scales; ++group) {
      const float steps = unit * random.uniform(0.5F, 1.5F) * 0x1p10F;
      const float bits = steps < 16 ? steps + 0.5F : 8 * std::log2(steps) - 16;
      matrix.bytes[at + group] = static_cast<std::byte>(static_cast<int>(bits));
    }
  }
}

/// As in real files, the E4M3 scales are near their largest. They include the NaN, and have random signs.
void fill_scaled_nvfp4(Random& random, float unit, StoredMatrix& matrix) {
  for (std::byte& byte : matrix.bytes) byte = static_cast<std::byte>(random.bits());
  const size_t stride = row_bytes(matrix.type, matrix.columns);
  float factor = 0;
  for (size_t at = 0; at < matrix.bytes.size(); at += sizeof(BlockScaledNVFP4)) {
    if (at % stride == 0) factor = unit / 150 * random.uniform(0.5F, 1.5F);
    for (size_t group = 0; group < sizeof BlockNVFP4::scales; ++group)
      matrix.bytes[at + group] |= std::byte{0x70};
    std::memcpy(&matrix.bytes[at + offsetof(BlockScaledNVFP4, factor)], &factor, sizeof factor);
  }
}

template <class Narrow>
void fill_floats(Random& random, float deviation, Narrow narrow, StoredMatrix& matrix) {
  std::byte* next = matrix.bytes.data();
  for (const float value : random.normals(static_cast<size_t>(matrix.rows) * matrix.columns, deviation)) {
    const auto stored = narrow(value);
    std::memcpy(next, &stored, sizeof stored);
    next += sizeof stored;
  }
}

void fill(Random& random, StoredMatrix& matrix) {
  const float size = 1 / std::sqrt(static_cast<float>(matrix.columns));
  // Each divisor is about the root mean square of the format's integer weights.
  switch (matrix.type) {
    case TensorType::F32:
      return fill_floats(
          random, size, [](float value) { return value; }, matrix);
    case TensorType::F16:
      return fill_floats(random, size, float_to_half, matrix);
    case TensorType::BF16:
      return fill_floats(random, size, float_to_bfloat, matrix);
    case TensorType::Q8_0:
      return fill_blocks<BlockQ8_0>(random, size / 74, matrix);
    case TensorType::Q4_0:
      return fill_blocks<BlockQ4_0>(random, size / 4.6F, matrix);
    case TensorType::Q5_0:
      return fill_blocks<BlockQ5_0>(random, size / 9.2F, matrix);
    case TensorType::Q4_K:
      return fill_blocks<BlockQ4_K>(random, size / 260, matrix);
    case TensorType::Q5_K:
      return fill_blocks<BlockQ5_K>(random, size / 530, matrix);
    case TensorType::Q6_K:
      return fill_blocks<BlockQ6_K>(random, size / 1370, matrix);
    case TensorType::MXFP4:
      return fill_mxfp4(random, size / 5.9F, matrix);
    case TensorType::Q4_1:
      return fill_blocks<BlockQ4_1>(random, size / 4.6F, matrix);
    case TensorType::Q5_1:
      return fill_blocks<BlockQ5_1>(random, size / 9.2F, matrix);
    case TensorType::Q2_K:
      return fill_blocks<BlockQ2_K>(random, size / 14, matrix);
    case TensorType::Q3_K:
      return fill_blocks<BlockQ3_K>(random, size / 43, matrix);
    case TensorType::IQ4_NL:
      return fill_blocks<BlockIQ4_NL>(random, size / 68, matrix);
    case TensorType::IQ4_XS:
      return fill_blocks<BlockIQ4_XS>(random, size / 1260, matrix);
    case TensorType::IQ3_S:
      return fill_blocks<BlockIQ3_S>(random, size / 140, matrix);
    case TensorType::IQ3_XXS:
      return fill_blocks<BlockIQ3_XXS>(random, size / 150, matrix);
    case TensorType::IQ2_S:
      return fill_blocks<BlockIQ2_S>(random, size / 50, matrix);
    case TensorType::IQ2_XS:
      return fill_blocks<BlockIQ2_XS>(random, size / 50, matrix);
    case TensorType::IQ2_XXS:
      return fill_blocks<BlockIQ2_XXS>(random, size / 50, matrix);
    case TensorType::IQ1_M:
      return fill_blocks<BlockIQ1_M>(random, size / 7.2F, matrix);
    case TensorType::IQ1_S:
      return fill_blocks<BlockIQ1_S>(random, size / 7.2F, matrix);
    case TensorType::Q2_0:
      return fill_blocks<BlockQ2_0>(random, size / 1.2F, matrix);
    case TensorType::Q1_0:
      return fill_blocks<BlockQ1_0>(random, size, matrix);
    case TensorType::NVFP4:
      return fill_nvfp4(random, size / 5.9F, matrix);
    case TensorType::ScaledNVFP4:
      return fill_scaled_nvfp4(random, size / 5.9F, matrix);
    case TensorType::I8:
    case TensorType::I32:
      return require_weight_format(matrix.type);
  }
}

}  // namespace

StoredMatrix Random::matrix(TensorType type, int rows, int columns) {
  StoredMatrix result{type, rows, columns, std::vector<std::byte>(rows * row_bytes(type, columns))};
  fill(*this, result);
  return result;
}

}  // namespace trivet
