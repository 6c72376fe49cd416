#include "models/blocks/swiglu.h"

namespace trivet {

SwiGlu::SwiGlu(const WeightReader& weights, int hidden_width, std::string_view norm) {
  const int width = weights.hyperparameters().width;
  const Range own = weights.shard().of(hidden_width, weights.column_granule("ffn_down"));
  if (own.count == 0) return;
  norm_ = weights.norm(norm, width);
  gate_and_up_ = weights.gated_linear("ffn_gate", "ffn_up", width, hidden_width, {.rows = {own}});
  down_ = weights.linear("ffn_down", hidden_width, width, {.columns = {own}});
  hidden_ = weights.memory().activations("hidden", hidden_width);
}

void SwiGlu::forward(const Pass& pass) const {
  if (hidden_ == nullptr) return;
  gated_project(*pass.ops, {pass.residual, pass.tokens, norm_}, gate_and_up_, hidden_);
  project_and_add(*pass.ops, {hidden_, pass.tokens}, down_, pass.sum);
}

}  // namespace trivet
