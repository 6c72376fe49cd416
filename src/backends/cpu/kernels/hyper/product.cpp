#include "backends/cpu/kernels/hyper/product.h"

#include "backends/cpu/kernels/hyper/values.h"
#include "base/arithmetic.h"

namespace trivet::cpu {
namespace {

/// The runs of this many tokens fit the L1 cache, and share one pass over the weights.
constexpr int kMixTileTokens = 12;
constexpr int kMixBlockRows = 3;
constexpr int kMixBlockTokens = 4;

using MixRows = std::array<ValueRun, kMixBlockRows>;

/// Adds the products of the first `count` rows to `out`, whose tokens lie `stride` apart.
template <int kTokens>
void add_mix_block(const ValueRun* tokens, const MixRows& rows, int count, float* out, int stride) {
  std::array<Floats, kTokens * kMixBlockRows> sums{};
  for (int i = 0, end = rows[0].vectors(); i < end; ++i) {
#pragma GCC unroll 12
    for (int k = 0; k < kTokens * kMixBlockRows; ++k) {
      sums[k] = multiply_add(tokens[k / kMixBlockRows][i], rows[k % kMixBlockRows][i], sums[k]);
    }
  }
#pragma GCC unroll 12
  for (int k = 0; k < kTokens * kMixBlockRows; ++k) {
    if (k % kMixBlockRows < count)
      out[k / kMixBlockRows * stride + k % kMixBlockRows] += sum_of_lanes(sums[k]);
  }
}

void multiply_mix_tile(const HyperProductOp& op, int part, int first_token) {
  const int tokens = std::min(kMixTileTokens, op.tokens - first_token);
  const int64_t slab_row = int64_t{part} * op.tokens + first_token;
  float* products = op.sums.products + slab_row * op.mixes;
  float* squares = op.sums.squares + slab_row;
  std::fill_n(products, tokens * op.mixes, 0.0F);
  std::fill_n(squares, tokens, 0.0F);

  const auto start = [&](int64_t slab) {
    const int64_t run = slab * ceil_div(op.columns, ValueRun::kCapacity) / op.sums.parts;
    return std::min(static_cast<int>(run) * ValueRun::kCapacity, op.columns);
  };
  std::array<ValueRun, kMixTileTokens> x;
  MixRows rows;
  for_each_run(start(part), start(part + 1), [&](int first, int size) {
    for (int token = 0; token < tokens; ++token) {
      x[token].read(op.x, op.type, (int64_t{first_token} + token) * op.columns + first, size);
      squares[token] += x[token].sum_of_squares();
    }
    for (int mix = 0; mix < op.mixes; mix += kMixBlockRows) {
      for (int r = 0; r < kMixBlockRows; ++r) {
        const int64_t row = std::min(mix + r, op.mixes - 1);
        rows[r].read(op.weights, TensorType::F32, row * op.columns + first, size);
      }
      for (int token = 0; token < tokens;) {
        const bool is_whole = token + kMixBlockTokens <= tokens;
        const auto add = is_whole ? add_mix_block<kMixBlockTokens> : add_mix_block<1>;
        add(&x[token], rows, op.mixes - mix, products + token * op.mixes + mix, op.mixes);
        token += is_whole ? kMixBlockTokens : 1;
      }
    }
  });
}

}  // namespace

void hyper_product(const HyperProductOp& op, ThreadPool& pool) {
  const int tiles = ceil_div(op.tokens, kMixTileTokens);
  // Tiles of one part follow each other, so that its weights stay in the cache.
  pool.parallel_for(tiles * op.sums.parts,
                    [&](int item) { multiply_mix_tile(op, item / tiles, item % tiles * kMixTileTokens); });
}

}  // namespace trivet::cpu
