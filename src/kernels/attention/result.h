// From a query's softmax sums to its result: the head's sink, and its gate.
#pragma once

#include "kernels/attention/cache.h"

namespace trivet::kernels {

/// The factor for a query's outputs, once `maximum` and `total` cover all of its positions. The sink is added
/// here and nowhere else, so it counts once however the positions were split.
template <Thread T>
TRIVET_DEVICE float output_factor(const AttentionOp& op, int head, float maximum, float total) {
  // Clamping keeps the sum finite. A sink this far above every score makes the result zero anyway.
  constexpr float kLargestLead = 100;
  if (op.sinks != nullptr) total += T::exp2(std::min(op.sinks[head] * kLog2E - maximum, kLargestLead));
  return 1.0F / (total * kCacheScale);
}

/// The sigmoid that multiplies one value of a head's result, or 1 if the op has no gates.
template <Thread T>
TRIVET_DEVICE float output_gate(const AttentionOp& op, int token, int head, int column) {
  return op.gated ? sigmoid<T>(query_at(op, token, head)[op.head_size + column]) : 1.0F;
}

}  // namespace trivet::kernels
