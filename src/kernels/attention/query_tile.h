// What the attention kernels for prompts share.
#pragma once

#include <limits>

#include "kernels/attention/result.h"

namespace trivet::kernels {

/// The positions that a token sees, both ends included.
struct VisibleRange {
  int first;
  int last;

  /// The score for a position, or minus infinity if that lies outside the range.
  constexpr float mask(int position, float score) const {
    return position <= last && position >= first ? score : -std::numeric_limits<float>::infinity();
  }
};

/// The tokens of one sequence that a work-group attends for, with one head.
struct QueryTile {
  int first_token;
  int tokens;  ///< not positive if the run ends before the tile
  int first_position;

  /// The grid is (heads, tiles, sequences). Late tiles see the most keys, so they start first.
  static TRIVET_DEVICE QueryTile at(const RaggedBatch& batch, const Grid& group, int size) {
    const int start = batch.run_starts[group.z];
    const int offset = (ceil_div(batch.longest_run, size) - 1 - group.y) * size;
    return {start + offset, std::min(size, batch.run_starts[group.z + 1] - start - offset),
            batch.positions[start] + offset};
  }

  static Grid grid(const AttentionOp& op, int size) {
    return {op.heads, ceil_div(op.batch.longest_run, size), op.batch.sequences};
  }

  /// The last position that any token of the tile sees.
  constexpr int last_seen(const AttentionOp& op) const { return last_seen_by(op, tokens - 1); }

  /// The same for one token, by its offset in the tile.
  constexpr int last_seen_by(const AttentionOp& op, int offset) const {
    if (op.batch.last_visible == nullptr) return first_position + offset;
    return op.batch.last_visible[first_token + std::min(offset, tokens - 1)];
  }

  constexpr VisibleRange visible_to(const AttentionOp& op, int offset) const {
    return {op.first_visible(first_position + offset), last_seen_by(op, offset)};
  }

  /// False if every token of the tile sees all `count` positions from `first`.
  constexpr bool needs_mask(const AttentionOp& op, int first, int count) const {
    return first + count - 1 > first_position || first < op.first_visible(first_position + tokens - 1);
  }
};

/// Two values of a head from an even column, or zeros past its end.
TRIVET_DEVICE Floats2 load_pair(const float* head, int column, int head_size) {
  return column < head_size ? *reinterpret_cast<const Floats2*>(head + column) : Floats2{};
}

}  // namespace trivet::kernels
