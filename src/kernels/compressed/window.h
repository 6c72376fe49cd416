// The entries of single tokens, before and after a CompressedAttentionOp attends.
#pragma once

#include "kernels/compressed/quads.h"

namespace trivet::kernels::compressed {

/// A work-group for each token.
template <Thread T>
struct MakeOwnEntries {
  static constexpr int kThreads = kQuadThreads;

  CompressedAttentionOp op;

  TRIVET_DEVICE void operator()(const T& t) const {
    const int token = t.group().x;
    const int position = op.batch.positions[token];
    if (position < 0) return;
    const bool has_quad = 4 * t.id() < op.size;
    const Floats4 values = has_quad ? quad_at(row_at(op.kv, token, op.size), t.id()) : Floats4{};
    const Words2 f16s = make_entry(t, values, op.size, op.norm, op.rope, position);
    if (!has_quad) return;
    quad_at(op.own_entry(token), t.id()) = f16s;
    // In decode the entry can go into the ring at once: it replaces the one that has just left the window.
    if (op.batch.longest_run == 1)
      quad_at(op.recent_entry(op.batch.sequence_of[token], position), t.id()) = f16s;
  }
};

template <Thread T>
struct KeepRecentEntries {
  static constexpr int kThreads = kQuadThreads;

  CompressedAttentionOp op;

  TRIVET_DEVICE void operator()(const T& t) const {
    const int token = t.group().x;
    if (4 * t.id() >= op.size || !op.stays_recent(token)) return;
    quad_at(op.recent_entry(op.batch.sequence_of[token], op.batch.positions[token]), t.id()) =
        quad_at(op.own_entry(token), t.id());
  }
};

}  // namespace trivet::kernels::compressed
