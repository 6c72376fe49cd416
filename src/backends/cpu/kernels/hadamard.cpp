// HadamardOp, by the fast Walsh-Hadamard transform.
#include <algorithm>
#include <array>
#include <cmath>

#include "backends/cpu/kernels.h"
#include "backends/cpu/kernels/rms_norm.h"
#include "base/arithmetic.h"

namespace trivet::cpu {
namespace {

/// The transform's step between the lanes of a vector that lie kDistance apart.
template <int kDistance>
Floats butterfly_in_lanes(Floats values) {
  Floats partners;
  Floats signs;
#pragma GCC unroll 16
  for (int lane = 0; lane < kLanes; ++lane) {
    partners[lane] = values[lane ^ kDistance];
    signs[lane] = (lane & kDistance) != 0 ? -1 : 1;
  }
  return multiply_add(values, signs, partners);
}

template <int kDistance = 1>
Floats transform_lanes(Floats values, int block) {
  if constexpr (kDistance < kLanes) {
    if (kDistance < block)
      return transform_lanes<2 * kDistance>(butterfly_in_lanes<kDistance>(values), block);
  }
  return values;
}

/// `count` columns, a whole number of blocks.
void transform_piece(const HadamardOp& op, ptrdiff_t row, int first, int count) {
  std::array<Floats, HadamardOp::kMaxBlock / kLanes> vectors;
  const int used = ceil_div(count, kLanes);
  const auto with_signs = [&](bool is_due, int v) {
    if (!is_due || op.signs == nullptr) return vectors[v];
    return vectors[v] * load_up_to(count - v * kLanes, op.signs + first + ptrdiff_t{v} * kLanes);
  };
  NormalizedRow(op.x + row * op.columns, op.columns, op.norm)
      .read(first, count, reinterpret_cast<float*>(vectors.data()));
  const float factor = 1 / std::sqrt(static_cast<float>(op.block));
  for (int v = 0; v < used; ++v) vectors[v] = transform_lanes(with_signs(!op.inverse, v) * factor, op.block);
  for (int distance = 1; distance < op.block / kLanes; distance *= 2) {
    for (int pair = 0; pair < used / 2; ++pair) {
      const int low = 2 * pair - (pair & (distance - 1));
      const Floats a = vectors[low];
      const Floats b = vectors[low + distance];
      vectors[low] = a + b;
      vectors[low + distance] = a - b;
    }
  }
  float* out = op.out + row * op.columns + first;
  for (int v = 0; v < used; ++v, out += kLanes)
    store_up_to(count - v * kLanes, with_signs(op.inverse, v), out);
}

}  // namespace

void hadamard(const HadamardOp& op, ThreadPool& pool) {
  const int pieces = ceil_div(op.columns, HadamardOp::kMaxBlock);
  const auto work = [&](int item) {
    const int first = item % pieces * HadamardOp::kMaxBlock;
    transform_piece(op, item / pieces, first, std::min(HadamardOp::kMaxBlock, op.columns - first));
  };
  pool.parallel_for(op.rows * pieces, work, ThreadPool::Schedule::Guided);
}

}  // namespace trivet::cpu
