#include "quant/decode.h"

#include <concepts>
#include <cstring>

#include "base/half.h"
#include "quant/blocks.h"
#include "quant/codebook_blocks.h"
#include "quant/level_blocks.h"
#include "quant/low_bit_blocks.h"

namespace trivet {
namespace {

constexpr CodebookTable kCodebooks = make_codebooks();

float times(uint16_t half, int factor) { return half_to_float(half) * static_cast<float>(factor); }

/// Q8_0, Q4_0, Q5_0, Q4_1, Q5_1, Q2_0 and Q1_0.
template <class Block>
float weight_at(const Block& block, int i) {
  const float weight = times(block.d, block.code(i));
  if constexpr (requires { block.offset; }) return weight + half_to_float(block.offset);
  return weight;
}

float weight_at(const BlockQ2_K& block, int i) {
  const int group = block.groups[i / 16];
  return times(block.d, (group & 15) * block.code(i)) - times(block.d_minimum, group >> 4);
}

float weight_at(const BlockQ3_K& block, int i) {
  return times(block.d, (block.scale(i / 16) - 32) * (block.code(i) - 4));
}

template <class Block>
requires std::same_as<decltype(Block::groups), GroupScales>
float weight_at(const Block& block, int i) {
  return times(block.d, block.groups.scale(i / 32) * block.code(i)) -
         times(block.d_minimum, block.groups.minimum(i / 32));
}

float weight_at(const BlockQ6_K& block, int i) {
  return times(block.d, block.scales[i / 16] * block.code(i));
}

float weight_at(const BlockMXFP4& block, int i) {
  return block.scale() * static_cast<float>(BlockMXFP4::kLevels[block.code(i)]);
}

float weight_at(const BlockNVFP4& block, int i) {
  return block.scale(i / 16) * static_cast<float>(BlockNVFP4::kLevels[block.code(i)]);
}

float weight_at(const BlockScaledNVFP4& block, int i) { return weight_at(block.unscaled, i) * block.factor; }

float weight_at(const BlockIQ4_NL& block, int i) {
  return times(block.d, BlockIQ4_NL::kLevels[block.code(i)]);
}

float weight_at(const BlockIQ4_XS& block, int i) {
  return times(block.d, block.scale(i / 32) * BlockIQ4_XS::kLevels[block.code(i)]);
}

template <class Block>
requires std::same_as<decltype(Block::kBook), const Codebook>
float weight_at(const Block& block, int i) {
  constexpr int kWords = Block::kBook.point_words;
  const uint32_t word = kCodebooks.words(Block::kBook)[block.index(i / 4 / kWords) * kWords + i / 4 % kWords];
  int coordinate = static_cast<uint8_t>(word >> (i % 4 * 8));
  if constexpr (HasSigns<Block>) {
    if (((block.signs(i / 8) >> (i % 8)) & 1) != 0) coordinate = -coordinate;
  } else {
    coordinate -= kIq1Zero + (block.is_lowered(i / 8) ? kIq1Lowering : 0);
  }
  return times(d_of(block), (2 * block.scale(i / 16) + 1) * coordinate) * Block::kBook.unit;
}

float weight_at(int32_t index, int /*i*/) { return static_cast<float>(index); }
float weight_at(int8_t byte, int /*i*/) { return byte; }

template <class Block, int kWeights>
void decode_blocks(const std::byte* blocks, std::span<float> weights) {
  for (size_t first = 0; first < weights.size(); first += kWeights, blocks += sizeof(Block)) {
    Block block;
    std::memcpy(&block, blocks, sizeof block);
    for (int i = 0; i < kWeights; ++i) weights[first + i] = weight_at(block, i);
  }
}

template <float (*kWiden)(uint16_t)>
void decode_16_bit(const std::byte* values, std::span<float> weights) {
  for (float& weight : weights) {
    uint16_t bits = 0;
    std::memcpy(&bits, values, sizeof bits);
    weight = kWiden(bits);
    values += sizeof bits;
  }
}

}  // namespace

void decode_weights(TensorType type, const std::byte* blocks, std::span<float> weights) {
  switch (type) {
    case TensorType::F32:
      std::memcpy(weights.data(), blocks, weights.size_bytes());
      return;
    case TensorType::F16:
      return decode_16_bit<half_to_float>(blocks, weights);
    case TensorType::BF16:
      return decode_16_bit<bfloat_to_float>(blocks, weights);
    case TensorType::Q8_0:
      return decode_blocks<BlockQ8_0, 32>(blocks, weights);
    case TensorType::Q4_0:
      return decode_blocks<BlockQ4_0, 32>(blocks, weights);
    case TensorType::Q5_0:
      return decode_blocks<BlockQ5_0, 32>(blocks, weights);
    case TensorType::Q4_K:
      return decode_blocks<BlockQ4_K, 256>(blocks, weights);
    case TensorType::Q5_K:
      return decode_blocks<BlockQ5_K, 256>(blocks, weights);
    case TensorType::Q6_K:
      return decode_blocks<BlockQ6_K, 256>(blocks, weights);
    case TensorType::MXFP4:
      return decode_blocks<BlockMXFP4, 32>(blocks, weights);
    case TensorType::Q4_1:
      return decode_blocks<BlockQ4_1, 32>(blocks, weights);
    case TensorType::Q5_1:
      return decode_blocks<BlockQ5_1, 32>(blocks, weights);
    case TensorType::Q2_K:
      return decode_blocks<BlockQ2_K, 256>(blocks, weights);
    case TensorType::Q3_K:
      return decode_blocks<BlockQ3_K, 256>(blocks, weights);
    case TensorType::IQ4_NL:
      return decode_blocks<BlockIQ4_NL, 32>(blocks, weights);
    case TensorType::IQ4_XS:
      return decode_blocks<BlockIQ4_XS, 256>(blocks, weights);
    case TensorType::IQ3_S:
      return decode_blocks<BlockIQ3_S, 256>(blocks, weights);
    case TensorType::IQ3_XXS:
      return decode_blocks<BlockIQ3_XXS, 256>(blocks, weights);
    case TensorType::IQ2_S:
      return decode_blocks<BlockIQ2_S, 256>(blocks, weights);
    case TensorType::IQ2_XS:
      return decode_blocks<BlockIQ2_XS, 256>(blocks, weights);
    case TensorType::IQ2_XXS:
      return decode_blocks<BlockIQ2_XXS, 256>(blocks, weights);
    case TensorType::IQ1_M:
      return decode_blocks<BlockIQ1_M, 256>(blocks, weights);
    case TensorType::IQ1_S:
      return decode_blocks<BlockIQ1_S, 256>(blocks, weights);
    case TensorType::Q2_0:
      return decode_blocks<BlockQ2_0, 64>(blocks, weights);
    case TensorType::Q1_0:
      return decode_blocks<BlockQ1_0, 128>(blocks, weights);
    case TensorType::NVFP4:
      return decode_blocks<BlockNVFP4, 64>(blocks, weights);
    case TensorType::ScaledNVFP4:
      return decode_blocks<BlockScaledNVFP4, 64>(blocks, weights);
    case TensorType::I8:
      return decode_blocks<int8_t, 1>(blocks, weights);
    case TensorType::I32:
      return decode_blocks<int32_t, 1>(blocks, weights);
  }
}

}  // namespace trivet
