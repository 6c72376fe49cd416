// The innermost loops. Each multiplies one strip's rows by a few tokens, and keeps its sums in registers.
// Every tile size adds in the same order, so a token's result does not depend on its batch.
#pragma once

#include <array>

#include "backends/cpu/formats/packed_block.h"
#include "backends/cpu/kernels/matmul/input.h"

namespace trivet::cpu {

/// One token's sums for the rows of a strip.
using StripSums = std::array<Floats, kStripVectors>;

/// Covers `count` items with calls of `work.operator()<kSize>(first)`, in sizes up to kLargest.
template <int kLargest, class Work>
void in_tiles(int count, const Work& work, int first = 0) {
  for (; first + kLargest <= count; first += kLargest) work.template operator()<kLargest>(first);
  if constexpr (kLargest > 1) in_tiles<kLargest - 1>(count, work, first);
}

/// Calls `work(token, vector)` for each sum of a tile. Unrolling is what keeps the sums out of memory.
template <int kTokens, class Work>
void for_each_sum(const Work& work) {
#pragma GCC unroll 16
  for (int token = 0; token < kTokens; ++token) {
#pragma GCC unroll 2
    for (int vector = 0; vector < kStripVectors; ++vector) work(token, vector);
  }
}

/// For each token and row, the sum over `steps` of `weights(step, vector) * x(token, step)`.
template <int kTokens, class Weights, class Inputs>
std::array<StripSums, kTokens> float_products(int steps, const Weights& weights, const Inputs& x) {
  std::array<StripSums, kTokens> sums{};
#pragma GCC unroll 2
  for (int step = 0; step < steps; ++step) {
    const StripSums weight{weights(step, 0), weights(step, 1)};
    for_each_sum<kTokens>([&](int token, int vector) {
      sums[token][vector] = multiply_add(weight[vector], splat(x(token, step)), sums[token][vector]);
    });
  }
  return sums;
}

/// Adds the products of one group of a quantized block. `x[token][x_group]` covers the group's columns.
template <int kTokens, class Format>
void add_group_products(const std::array<Format, kStripVectors>& block, int group, const RoundedChunk* x,
                        ptrdiff_t x_group, StripSums* sums) {
  constexpr Coding kCoding = Format::kCoding;
  const int first = group * kCoding.group;
  const int x_first = first % RoundedGroup::kColumns;

  std::array<std::array<ByteDot<kCoding.bits>, kStripVectors>, kTokens> dots;
#pragma GCC unroll 8
  for (int step = 0; step < kCoding.group / 4; ++step) {
    const std::array codes{block[0].codes(first + 4 * step), block[1].codes(first + 4 * step)};
    for_each_sum<kTokens>([&](int token, int vector) {
      const Words inputs = splat(load<uint32_t>(&x[token][x_group].codes[x_first + 4 * step]));
      dots[token][vector].add(step, codes[vector], inputs);
    });
  }

  const StripSums scale{block[0].scale(group), block[1].scale(group)};
  StripSums minimum{};
  if constexpr (kCoding.has_minimum) minimum = {block[0].minimum(group), block[1].minimum(group)};
  for_each_sum<kTokens>([&](int token, int vector) {
    const RoundedGroup& inputs = x[token][x_group];
    const Floats negated_sum =
        splat(kCoding.group == 32 ? inputs.negated_sum : inputs.negated_half_sums[x_first / 16]);
    const Floats dot = to_floats(dots[token][vector].total());
    const Floats centered = kCoding.zero == 0
                                ? dot * inputs.scale
                                : multiply_add(dot, splat(inputs.scale), negated_sum * float{kCoding.zero});
    Floats sum = multiply_add(centered, scale[vector], sums[token][vector]);
    if constexpr (kCoding.has_minimum) sum = multiply_add(minimum[vector], negated_sum, sum);
    sums[token][vector] = pin_in_register(sum);
  });
}

}  // namespace trivet::cpu
