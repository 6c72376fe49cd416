// Packs weights that are binary or ternary already. Any others come out as little more than their signs.
#pragma once

#include <algorithm>

#include "quant/block_writing.h"
#include "quant/low_bit_blocks.h"

namespace trivet::encoding {

inline uint16_t largest_as_f16(Weights weights) {
  float peak = 0;
  for (const float weight : weights) peak = std::max(peak, std::abs(weight));
  return float_to_half(peak);
}

inline void encode_block(Weights weights, BlockQ1_0& block) {
  block.d = largest_as_f16(weights);
  for (int i = 0; i < std::ssize(weights); ++i) put_bits(block.bits[i / 8], weights[i] < 0 ? 0 : 1, 1, i % 8);
}

inline void encode_block(Weights weights, BlockQ2_0& block) {
  block.d = largest_as_f16(weights);
  for (int i = 0; i < std::ssize(weights); ++i) {
    const int code = weights[i] < 0 ? 0 : weights[i] > 0 ? 2 : 1;
    put_bits(block.bits[i / 4], code, 2, i % 4 * 2);
  }
}

}  // namespace trivet::encoding
