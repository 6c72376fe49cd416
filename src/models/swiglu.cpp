#include "models/swiglu.h"

namespace trivet {

SwiGlu::SwiGlu(const WeightReader& weights) {
  const Hyperparameters& model = weights.hyperparameters();
  norm_ = weights.norm("ffn_norm", model.width);
  gate_and_up_ = weights.gated_linear("ffn_gate", "ffn_up", model.width, model.feed_forward_width);
  down_ = weights.linear("ffn_down", model.feed_forward_width, model.width);
}

void SwiGlu::forward(const Pass& pass) const {
  float* hidden = pass.activations.hidden;
  gated_project(*pass.ops, {pass.residual, pass.tokens, norm_}, gate_and_up_, hidden);
  project_and_add(*pass.ops, {hidden, pass.tokens}, down_, pass.residual);
}

}  // namespace trivet
