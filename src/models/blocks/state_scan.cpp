#include "models/blocks/state_scan.h"

namespace trivet {

StateScan::StateScan(ModelMemory& memory, const DeltaRuleOp& rule)
    : rule_(rule),
      slots_(memory.limits().slots),
      kept_decays_(memory.tentative_rows(rule.shape.value_heads)),
      kept_strengths_(memory.tentative_rows(rule.shape.value_heads)) {
  if (rule.gates.strength.data == rule.gates.decay.data) kept_strengths_ = kept_decays_;
  DeltaRuleOp replay = rule;
  replay.gates.decay = {kept_decays_, rule.shape.value_heads};
  replay.gates.strength = {kept_strengths_, rule.shape.value_heads};
  replay.norm = {};
  memory.on_commit([replay, slots = slots_](Ops& ops, const RaggedBatch& batch) {
    DeltaRuleOp op = replay;
    op.runs = runs_of(batch, slots);
    ops.recurrent().delta_rule(op);
  });
}

void StateScan::keep(const Pass& pass, const TokenRows<const void>& gates, float* kept) const {
  pass.ops->pointwise({.x = static_cast<const float*>(gates.data),
                       .rows = pass.tokens,
                       .columns = rule_.shape.value_heads,
                       .out = kept,
                       .x_stride = static_cast<int>(gates.token_stride)});
}

void StateScan::forward(const Pass& pass) const {
  DeltaRuleOp rule = rule_;
  rule.runs = runs_of(pass.batch, slots_);
  if (pass.is_tentative) {
    keep(pass, rule.gates.decay, kept_decays_);
    if (kept_strengths_ != kept_decays_) keep(pass, rule.gates.strength, kept_strengths_);
    rule.state.final = nullptr;
  }
  pass.ops->recurrent().delta_rule(rule);
}

}  // namespace trivet
