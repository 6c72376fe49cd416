// The kernel of RopeOp.
#pragma once

#include "kernels/numbers.h"
#include "kernels/reduce.h"
#include "ops/ops.h"

namespace trivet::kernels {

/// One sub-group per head of a token.
template <Thread T>
struct AxisRope {
  static constexpr int kThreads = 256;
  static constexpr int kSubGroups = kThreads / T::kLanes;

  RopeOp op;

  TRIVET_DEVICE void operator()(const T& t) const {
    const int token = t.group().x;
    const int head = t.group().y * kSubGroups + t.id() / T::kLanes;
    const int pairs = head < op.heads ? op.head_size / 2 : 0;
    float* x = row_at(op.x, token * op.heads + std::min(head, op.heads - 1), op.head_stride);

    // A lane reads only the pairs that it will write.
    float squares = 0;
    for (int pair = t.id() % T::kLanes; pair < pairs; pair += T::kLanes) {
      const float a = x[op.column_of(pair, 0)];
      const float b = x[op.column_of(pair, 1)];
      squares += a * a + b * b;
    }
    const float factor = inverse_rms<T>(sum_lanes<T::kLanes>(t, squares), op.head_size, op.norm.epsilon);
    const auto normed = [&](int column) {
      return op.norm.weight != nullptr ? x[column] * factor * op.norm.weight[column] : float{x[column]};
    };

    for (int pair = t.id() % T::kLanes; pair < pairs; pair += T::kLanes) {
      const float a = normed(op.column_of(pair, 0));
      const float b = normed(op.column_of(pair, 1));
      const bool rotates = pair < op.rope.dimensions / 2;
      const Floats2 turn = rotation<T>(rotates ? op.angle_of(pair, token) : 0.0F);
      x[op.column_of(pair, 0)] = rotates ? (a * turn[0] - b * turn[1]) * op.rope.magnitude : a;
      x[op.column_of(pair, 1)] = rotates ? (b * turn[0] + a * turn[1]) * op.rope.magnitude : b;
    }
  }
};

template <Thread T>
void axis_rope(Queue& queue, const RopeOp& op) {
  T::launch(queue, AxisRope<T>{op}, {op.tokens, ceil_div(op.heads, AxisRope<T>::kSubGroups)}, 0);
}

}  // namespace trivet::kernels
