// Where the tokens and the state of a recurrent op lie. For backends; GPU kernels may call what is constexpr.
#pragma once

#include <algorithm>
#include <initializer_list>

#include "ops/recurrent.h"
#include "ops/value_types.h"

namespace trivet {

/// One sequence of a call.
struct Run {
  int sequence = 0;  ///< the index that `sequence_stride` multiplies
  int first = 0;     ///< the index of the first token, which `token_stride` multiplies
  int tokens = 0;
  int slot = 0;
  bool padding = false;
  bool resumes = false;

  /// `token` counts from the sequence's first.
  template <class Void>
  constexpr int64_t offset(const TokenRows<Void>& rows, int token, int item) const {
    return sequence * rows.sequence_stride + (first + token) * rows.token_stride + item * rows.item_stride;
  }

  constexpr int64_t offset(const ConvState& state, int channel, int cell) const {
    return slot * state.slot_stride + channel * state.channel_stride + cell * state.cell_stride;
  }

  constexpr int64_t offset(const DeltaState& state, int head, int value, int key) const {
    return slot * state.slot_stride + head * state.head_stride + value * state.value_stride +
           key * state.key_stride;
  }
};

/// How many tokens come before a sequence.
constexpr int start_of(const Runs& runs, int sequence) {
  if (runs.starts == nullptr) return sequence * runs.longest;
  const int start = runs.starts[sequence];
  return start < 0 ? 0 : (start > runs.tokens ? runs.tokens : start);
}

constexpr Run run_of(const Runs& runs, int sequence, bool stateful) {
  const int slot = runs.slots == nullptr ? sequence : runs.slots[sequence];
  // Intel's compiler would turn a conditional expression into a choice between addresses in scratch memory.
  bool resumes = runs.resume;
  if (runs.resumes != nullptr) resumes = runs.resumes[sequence] != 0;
  const int start = start_of(runs, sequence);
  const int end = start_of(runs, sequence + 1);
  const bool ragged = runs.starts != nullptr;
  return {.sequence = ragged ? 0 : sequence,
          .first = ragged ? start : 0,
          .tokens = end > start ? end - start : 0,
          .slot = slot,
          .padding = slot == runs.pad_slot || (stateful && (slot < 0 || slot >= runs.slot_count)),
          .resumes = stateful && resumes};
}

constexpr bool has_state(const ConvState& state) { return state.data != nullptr; }
constexpr bool has_state(const DeltaState& state) {
  return state.initial != nullptr || state.final != nullptr;
}

template <class Op>
constexpr Run run_of(const Op& op, int sequence) {
  return run_of(op.runs, sequence, has_state(op.state));
}

/// The cell of a ring that holds position `position`.
constexpr int ring_cell(int position, int cells) { return (position % cells + cells) % cells; }

constexpr int key_head_of(const DeltaRuleOp& op, int value_head) {
  if (op.head_order == DeltaRuleOp::HeadOrder::Tiled) return value_head % op.shape.key_heads;
  return value_head / (op.shape.value_heads / op.shape.key_heads);
}

/// Added to the sum of squares of a query or a key that is normalized.
inline constexpr float kDeltaNormEpsilon = 1e-6F;

/// Whether the address and the strides are multiples of four values, so that four can move at once.
inline bool in_fours(const void* data, TensorType type, std::initializer_list<int64_t> strides) {
  return reinterpret_cast<uintptr_t>(data) / value_bytes(type) % 4 == 0 &&
         std::ranges::all_of(strides, [](int64_t stride) { return stride % 4 == 0; });
}

/// Whether every token's row starts on a multiple of four values. A stride that is never used may be
/// anything.
template <class Void>
bool rows_in_fours(const TokenRows<Void>& rows, TensorType type, const Runs& runs) {
  const bool ragged = runs.starts != nullptr;
  return in_fours(rows.data, type,
                  {ragged || runs.longest > 1 ? rows.token_stride : 0,
                   ragged || runs.sequences == 1 ? 0 : rows.sequence_stride});
}

/// Whether every head in those rows does too.
template <class Void>
bool heads_in_fours(const TokenRows<Void>& rows, const DeltaRuleOp& op) {
  return rows.item_stride % 4 == 0 && rows_in_fours(rows, op.type, op.runs);
}

}  // namespace trivet
