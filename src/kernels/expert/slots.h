// How the decode kernels see a token's experts, the shared one among them.
#pragma once

#include "kernels/expert/bank.h"
#include "kernels/matmul/local_input.h"

namespace trivet::kernels {

/// A token's slots: its choices, then the shared expert. Both banks have the same shapes and formats, but
/// either may have no slots.
struct Slots {
  BankChoices routed;
  BankChoices shared;
  std::byte* hidden = nullptr;
  int chunks = 0;  ///< of each slot's hidden values

  constexpr int count() const { return routed.slots + shared.slots; }
  constexpr int token_bytes() const { return f16_input_bytes(count() * chunks); }

  TRIVET_DEVICE ExpertChoice at(int token, int slot) const {
    return slot < routed.slots ? routed.at(token * routed.slots + slot) : shared.at(token);
  }
  TRIVET_DEVICE std::byte* hidden_of(int token) const { return row_at(hidden, token, token_bytes()); }
};

struct SlotMatrices {
  ExpertMatrices routed;
  ExpertMatrices shared;

  /// Returns a copy: choosing between references would move the kernel's arguments to scratch memory.
  TRIVET_DEVICE ExpertMatrices of(const Slots& slots, int slot) const {
    ExpertMatrices matrices = routed;
    if (slot >= slots.routed.slots)
      matrices = {{shared.first.data, routed.first.type, rows(), columns()}, shared.bias};
    return matrices;
  }
  constexpr int rows() const { return routed.first.rows; }
  constexpr int columns() const { return routed.first.columns; }
};

/// Rows past the end give the last one.
TRIVET_DEVICE const std::byte* expert_row(const ExpertMatrices& matrices, int expert, int row, int stride) {
  return row_at(matrices.first.data, expert * matrices.row_step() + std::min(row, matrices.first.rows - 1),
                stride);
}

}  // namespace trivet::kernels
