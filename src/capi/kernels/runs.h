// The sequences of a call, from its index tensors.
#pragma once

#include <limits>

#include "capi/kernels/argument.h"
#include "ops/recurrent.h"

namespace trivet::library {

inline Argument index_vector(const Argument& indices, int64_t length) {
  return indices.of(TRIVET_I32).shaped({length}).contiguous();
}

inline const uint8_t* resume_flags(const trivet_tensor& flags, int sequences) {
  const auto argument = Argument::optional("has_initial_state", flags);
  return argument.of(TRIVET_BOOL).shaped({sequences}).contiguous().data<uint8_t>();
}

/// `sequences` of `length` tokens each, which are two axes of `x`.
inline Runs equal_runs(const Argument& x, int sequences, int length) {
  x.require(int64_t{sequences} * length <= std::numeric_limits<int>::max(), "fewer than 2^31 tokens");
  return {.sequences = sequences, .tokens = sequences * length, .longest = length};
}

/// The lengths are in device memory, so `longest` has to assume that one sequence has all tokens.
inline Runs ragged_runs(const Argument& starts, int tokens) {
  index_vector(starts, Argument::kAny).require(starts.size(0) > 0, "at least one element");
  return {
      .sequences = starts.size(0) - 1, .tokens = tokens, .longest = tokens, .starts = starts.data<int32_t>()};
}

/// The first axis of `state` is the slot.
inline void assign_slots(Runs& runs, const Argument& slots, const Argument& state) {
  runs.slots = index_vector(slots, runs.sequences).data<int32_t>();
  runs.slot_count = state ? state.size(0) : std::numeric_limits<int>::max();
  state.require(slots || state.size(0) >= runs.sequences, "a slot for each sequence, or indices of slots");
}

}  // namespace trivet::library
