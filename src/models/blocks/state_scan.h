#pragma once

#include "models/block.h"
#include "models/weights/model_memory.h"
#include "ops/recurrent.h"

namespace trivet {

/// The delta rule or Mamba-2's scan, on the state of a step's sequences.
///
/// A tentative pass reads the state and does not write it. Its commit takes the state through the accepted
/// tokens again, which needs no weights and no copy of the state.
class StateScan {
 public:
  StateScan() = default;
  /// `rule` is complete but for the runs, with gates of F32. Its q, k and v are the outputs of a CausalConv
  /// that was built just before, whose commit makes them again.
  StateScan(ModelMemory& memory, const DeltaRuleOp& rule);

  const DeltaRuleOp& rule() const { return rule_; }
  void forward(const Pass& pass) const;

 private:
  void keep(const Pass& pass, const TokenRows<const void>& gates, float* kept) const;

  DeltaRuleOp rule_;
  int slots_ = 0;
  /// A tentative pass's gates. The two are one array where the rule's are.
  float* kept_decays_ = nullptr;
  float* kept_strengths_ = nullptr;
};

}  // namespace trivet
