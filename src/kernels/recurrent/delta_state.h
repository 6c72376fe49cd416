// The part of a head's state that one thread of DeltaSteps holds.
#pragma once

#include "kernels/recurrent/lane_values.h"
#include "ops/recurrent_runs.h"

namespace trivet::kernels {

/// A lane group has four rows, one for each of four values. Its lanes take turns at quads of keys, so a
/// thread has blocks of 4 x 4, which move in quads along whichever axis is contiguous.
template <Thread T, int kKeys>
struct StateRows {
  static constexpr int kBlocks = kKeys / (4 * kLaneGroupSize);

  using Block = std::array<Floats4, 4>;

  int64_t first;  ///< the offset of the thread's first block
  int blocks;     ///< how many lie within the state
  std::array<Block, kBlocks> values{};

  TRIVET_DEVICE StateRows(const DeltaRuleOp& op, const Run& run, int head, int row, int lane)
      : first(run.offset(op.state, head, row, 4 * lane)),
        blocks(row < op.shape.value_size
                   ? (op.shape.key_size / 4 + kLaneGroupSize - 1 - lane) / kLaneGroupSize
                   : 0) {}

  /// Starts the loads without waiting for them. `values` holds raw bits until `finish_loading`.
  TRIVET_DEVICE void start_loading(const DeltaState& state) {
    with_value_type(state.type, [&](auto type) {
      for_each_quad(state, [&](Floats4& quad, int64_t offset) {
        quad = widen<T>(load_quad(state.initial, type, offset), TensorType::F32);
      });
    });
  }

  TRIVET_DEVICE void finish_loading(const DeltaState& state) {
    with_value_type(state.type, [&](auto type) {
#pragma unroll
      for (int i = 0; i < 4 * kBlocks; ++i)
        values[i / 4][i % 4] = widen<T>(narrow<T>(values[i / 4][i % 4], TensorType::F32), type);
    });
    if (state.key_stride != 1) transpose();
  }

  /// Stores the state. This may transpose `values`, so it is the last use of them.
  TRIVET_DEVICE void store(const DeltaState& state) {
    if (state.key_stride != 1) transpose();
    with_value_type(state.type, [&](auto type) {
      for_each_quad(state, [&](Floats4& quad, int64_t offset) {
        store_quad(state.final, type, offset, narrow<T>(quad, type));
      });
    });
  }

  /// Calls `work(quad, offset)` for each quad that lies within the state.
  template <class Work>
  TRIVET_DEVICE void for_each_quad(const DeltaState& state, Work work) {
    const int64_t apart = state.key_stride == 1 ? state.value_stride : state.key_stride;
#pragma unroll
    for (int block = 0; block < kBlocks; ++block) {
      if (block >= blocks) continue;
      const int64_t offset = first + 4 * kLaneGroupSize * block * state.key_stride;
#pragma unroll
      for (int quad = 0; quad < 4; ++quad) work(values[block][quad], offset + quad * apart);
    }
  }

  TRIVET_DEVICE void transpose() {
#pragma unroll
    for (int block = 0; block < kBlocks; ++block) {
      const Block before = values[block];
#pragma unroll
      for (int i = 0; i < 16; ++i) values[block][i / 4][i % 4] = before[i % 4][i / 4];
    }
  }
};

}  // namespace trivet::kernels
