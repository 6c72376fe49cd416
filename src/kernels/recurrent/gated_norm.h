#pragma once

#include "kernels/recurrent/lane_values.h"
#include "kernels/recurrent/prefetch.h"
#include "kernels/reduce.h"
#include "kernels/vectors.h"

namespace trivet::kernels {

/// A lane group for each head of each token.
template <Thread T>
struct GatedNormRows {
  static constexpr int kThreads = 128;
  static constexpr int kLaneGroups = kThreads / kLaneGroupSize;
  static constexpr int kGroupsPerUnit = 8;
  static constexpr bool kOverlapsPrevious = true;
  static constexpr int kStep = 128;

  using Share = LaneValues<T, kStep>;

  GatedNormOp op;

  TRIVET_DEVICE void operator()(const T& t) const {
    const int groups = ceil_div(op.heads, kLaneGroups);
    const int row = t.group().x / groups;
    const Run run{.sequence = row / op.tokens, .first = row % op.tokens};
    const int head = t.group().x % groups * kLaneGroups + t.id() / kLaneGroupSize;
    const int size = head < op.heads ? op.head_size : 0;
    const int64_t from = run.offset(op.x, 0, head);

    const TypedValues& weights = op.norm.weight;
    if (t.id() == 0 && t.group().x == 0) prefetch_values<T>(weights.data, weights.type, 0, op.head_size);
    t.wait_for_previous();

    float squares = 0;
    for (int first = 0; first < size; first += kStep) {
      const auto x = Share::load(t, op.x.data, op.type, from + first, size - first).widened(op.type);
      squares += sum_of_squares<T>(x);
    }
    const float factor = inverse_rms<T>(sum_lanes<kLaneGroupSize>(t, squares), op.head_size, op.norm.epsilon);

    for (int first = 0; first < size; first += kStep) {
      const Share x = Share::load(t, op.x.data, op.type, from + first, size - first);
      const Share gate =
          Share::load(t, op.norm.gate.data, op.type, run.offset(op.norm.gate, 0, head) + first, size - first);
      const auto weight =
          Share::load(t, weights.data, weights.type, first, size - first).widened(weights.type);
      const auto z = gate.widened(op.type);
      auto out = x.widened(op.type);
#pragma unroll
      for (int i = 0; i < Share::kCount; ++i) out[i] *= factor * weight[i] * silu<T>(z[i]);
      Share::store(t, op.out.data, op.type, run.offset(op.out, 0, head) + first, size - first, out);
    }
  }
};

template <Thread T>
void gated_norm(Queue& queue, const GatedNormOp& op) {
  using Kernel = GatedNormRows<T>;
  const int groups = op.sequences * op.tokens * ceil_div(op.heads, Kernel::kLaneGroups);
  T::launch(queue, Kernel{op}, {groups}, 0);
}

}  // namespace trivet::kernels
