// The kernel of HadamardOp.
#pragma once

#include <cmath>

#include "kernels/numbers.h"
#include "kernels/reduce.h"
#include "ops/ops.h"

namespace trivet::kernels {

/// The fast Walsh-Hadamard transform in local memory. The grid is (rows, pieces of whole blocks).
template <Thread T>
struct Hadamard {
  static constexpr int kThreads = 256;
  static constexpr int kSubGroups = kThreads / T::kLanes;

  HadamardOp op;
  int piece;     ///< the columns of a work-group
  float factor;  ///< 1 / sqrt(block)

  TRIVET_DEVICE void operator()(const T& t) const {
    const float* x = row_at(op.x, t.group().x, op.columns);
    float* out = row_at(op.out, t.group().x, op.columns);
    float* values = &element<float>(t.local(), kSubGroups);
    const int first = t.group().y * piece;
    const int count = std::min(piece, op.columns - first);
    const float scale = op.norm.weight != nullptr ? factor * norm_factor(t, x) : factor;

    for (int i = t.id(); i < count; i += kThreads) {
      float value = x[first + i] * scale;
      if (op.norm.weight != nullptr) value *= op.norm.weight[first + i];
      values[i] = op.signs != nullptr && !op.inverse ? value * op.signs[first + i] : value;
    }
    for (int distance = 1; distance < op.block; distance *= 2) {
      t.local_barrier();
      for (int pair = t.id(); pair < count / 2; pair += kThreads) {
        const int low = 2 * pair - (pair & (distance - 1));
        const float a = values[low];
        const float b = values[low + distance];
        values[low] = a + b;
        values[low + distance] = a - b;
      }
    }
    t.local_barrier();
    for (int i = t.id(); i < count; i += kThreads)
      out[first + i] = op.signs != nullptr && op.inverse ? values[i] * op.signs[first + i] : values[i];
  }

 private:
  /// Each of a row's work-groups reads the whole row for this, which saves a launch.
  TRIVET_DEVICE float norm_factor(const T& t, const float* x) const {
    float sum = 0;
#pragma unroll 4
    for (int column = t.id(); column < op.columns; column += kThreads)
      sum = T::fma(x[column], x[column], sum);
    sum = sum_lanes<T::kLanes>(t, sum);
    auto& parts = element<std::array<float, kSubGroups>>(t.local(), 0);
    if (t.id() % T::kLanes == 0) parts[t.id() / T::kLanes] = sum;
    t.local_barrier();
    float total = 0;
#pragma unroll
    for (const float part : parts) total += part;
    return inverse_rms<T>(total, op.columns, op.norm.epsilon);
  }
};

template <Thread T>
void hadamard(Queue& queue, const HadamardOp& op) {
  using Kernel = Hadamard<T>;
  const int piece = std::max(op.block, 2 * Kernel::kThreads);
  T::launch(queue, Kernel{op, piece, 1 / std::sqrt(static_cast<float>(op.block))},
            {op.rows, ceil_div(op.columns, piece)}, sizeof(float) * (Kernel::kSubGroups + piece));
}

}  // namespace trivet::kernels
