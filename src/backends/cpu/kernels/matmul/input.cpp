#include "backends/cpu/kernels/matmul/input.h"

#include <algorithm>

#include "backends/cpu/kernels/rms_norm.h"
#include "backends/cpu/kernels/rounding.h"
#include "base/arithmetic.h"

namespace trivet::cpu {
namespace {

size_t chunk_count(int tokens, int columns) {
  return static_cast<size_t>(tokens) * ceil_div(columns, kChunkColumns);
}

void round_group(const float* values, RoundedGroup& group) {
  constexpr int kHalf = RoundedGroup::kColumns / 2;
  const float scale = byte_scale(values, RoundedGroup::kColumns);
  const float inverse = inverse_of_scale(scale);
  std::array<Floats, 2> sums{};
#pragma GCC unroll 8
  for (int i = 0; i < RoundedGroup::kColumns; i += kLanes) {
    const Ints codes = round_to_ints(load<Floats>(values + i) * inverse);
    store_bytes(codes, &group.codes[i]);
    sums[i / kHalf] += to_floats(codes);
  }
  const float first = sum_of_lanes(sums[0]);
  const float second = sum_of_lanes(sums[1]);
  group.scale = scale;
  group.negated_sum = -scale * (first + second);
  group.negated_half_sums = {-scale * first, -scale * second};
}

}  // namespace

size_t MatmulInput::workspace_bytes(int tokens, int columns) {
  return chunk_count(tokens, columns) * (sizeof(RoundedChunk) + sizeof(FloatChunk));
}

MatmulInput::MatmulInput(int tokens, int columns, std::byte* workspace)
    : tokens_(tokens),
      columns_(columns),
      rounded_(reinterpret_cast<RoundedChunk*>(workspace)),
      floats_(reinterpret_cast<FloatChunk*>(rounded_ + chunk_count(tokens, columns))) {}

void MatmulInput::require(TensorType type) {
  (type_info(type).block_weights > 1 ? needs_rounded_ : needs_floats_) = true;
}

void MatmulInput::fill(const float* x, const RmsNorm& norm, ThreadPool& pool) {
  pool.parallel_for(tokens_, [&](int token) { fill_token(x + ptrdiff_t{token} * columns_, norm, token); });
}

void MatmulInput::fill_token(const float* x, const RmsNorm& norm, int token) {
  const NormalizedRow row(x, columns_, norm);
  FloatChunk passing;
  for (int column = 0; column < columns_; column += kChunkColumns) {
    const int count = std::min(kChunkColumns, columns_ - column);
    FloatChunk& values = needs_floats_ ? floats_[index(column, token)] : passing;
    row.read(column, count, values.data());
    if (!needs_rounded_) continue;
    for (int i = 0; i < count; i += RoundedGroup::kColumns) {
      round_group(&values[i], rounded_[index(column, token)][i / RoundedGroup::kColumns]);
    }
  }
}

}  // namespace trivet::cpu
