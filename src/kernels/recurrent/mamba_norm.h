#pragma once

#include "kernels/numbers.h"
#include "kernels/reduce.h"
#include "kernels/thread.h"
#include "ops/recurrent.h"

namespace trivet::kernels {

/// The grid is (tokens, groups). Between its two passes, a thread keeps its gated values in y.
template <Thread T>
struct MambaNorm {
  static constexpr int kThreads = 256;
  static constexpr int kGroupsPerUnit = 4;
  static constexpr bool kOverlapsPrevious = true;
  using Sums = std::array<float, kThreads / T::kLanes>;

  MambaNormOp op;

  static void launch(Queue& queue, const MambaNormOp& norm) {
    T::launch(queue, MambaNorm{norm}, {norm.tokens, norm.groups}, sizeof(Sums));
  }

  TRIVET_DEVICE void operator()(const T& t) const {
    const int first = t.group().y * op.group_size + t.id();
    const int end = (t.group().y + 1) * op.group_size;
    float* y = row_at(op.y, t.group().x, op.channels());
    const float* gate = row_at(op.gate, t.group().x, op.channels());
    const float* x = row_at(op.x, t.group().x, op.x_stride);
    t.wait_for_previous();

    float squares = 0;
    for (int i = first; i < end; i += kThreads) {
      const float value = T::fma(op.skips[i / op.head_size], x[i], y[i]) * silu<T>(gate[i]);
      squares = T::fma(value, value, squares);
      y[i] = value;
    }
    squares = sum_lanes<T::kLanes>(t, squares);
    Sums& sums = element<Sums>(t.local(), 0);
    if (t.id() % T::kLanes == 0) sums[t.id() / T::kLanes] = squares;
    t.local_barrier();

    float total = 0;
#pragma unroll
    for (const float sum : sums) total += sum;
    const float factor = inverse_rms<T>(total, op.group_size, op.epsilon);
    for (int i = first; i < end; i += kThreads) y[i] *= factor * op.weight[i];
  }
};

}  // namespace trivet::kernels
