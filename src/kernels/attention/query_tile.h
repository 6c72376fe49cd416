// What the attention kernels for prompts share.
#pragma once

#include <limits>

#include "kernels/attention/result.h"

namespace trivet::kernels {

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

  constexpr int last_position() const { return first_position + tokens - 1; }

  /// Whether some of the tile's tokens must not see some of the `count` positions from `first`.
  constexpr bool needs_mask(const AttentionOp& op, int first, int count) const {
    return first + count - 1 > first_position || first < first_visible(op, last_position());
  }
};

/// The score of the token at `own` for a position, or minus infinity if the token does not see it.
constexpr float masked_score(const AttentionOp& op, int own, int position, float score) {
  return position <= own && position >= first_visible(op, own) ? score
                                                               : -std::numeric_limits<float>::infinity();
}

/// Two values of a head from an even column, or zeros past its end.
TRIVET_DEVICE Floats2 load_pair(const float* head, int column, int head_size) {
  return column < head_size ? *reinterpret_cast<const Floats2*>(head + column) : Floats2{};
}

}  // namespace trivet::kernels
