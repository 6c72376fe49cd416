// How kernels see the choices and the experts of one bank.
#pragma once

#include "kernels/activation.h"
#include "ops/experts.h"

namespace trivet::kernels {

/// A token has `slots` choices. The shared expert's bank has one, which needs no list.
struct BankChoices {
  static constexpr int kElsewhere = -1;

  const ExpertChoice* choices = nullptr;
  const float* shared_weights = nullptr;
  int slots = 0;
  int first = 0;
  int count = 0;

  static BankChoices routed(const MixExpertsOp& op) {
    return {op.choices, nullptr, op.chosen, op.routed.first, op.routed.count};
  }
  static BankChoices shared(const MixExpertsOp& op) { return {nullptr, op.shared_weights, 1, 0, 1}; }

  /// Choice number token * slots + slot, with its expert counted from the bank's first, or kElsewhere.
  TRIVET_DEVICE ExpertChoice at(int number) const {
    if (choices == nullptr) return {0, shared_weights != nullptr ? shared_weights[number] : 1.0F};
    const ExpertChoice choice = choices[number];
    const bool is_here = choice.expert >= first && choice.expert < first + count;
    return {is_here ? choice.expert - first : kElsewhere, choice.weight};
  }
};

TRIVET_DEVICE float bias_of(const ExpertMatrices& matrices, int expert, int row) {
  return matrices.bias != nullptr ? row_at(matrices.bias, expert, matrices.first.rows)[row] : 0.0F;
}

}  // namespace trivet::kernels
