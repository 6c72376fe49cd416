#include "models/blocks/feed_forward.h"

namespace trivet {

FeedForward::FeedForward(const WeightReader& weights, const Spec& spec)
    : offloaded_(
          OffloadedFeedForward::read(weights, spec.inner_width, spec.norm, spec.activation, spec.is_gated)),
      activation_(spec.activation) {
  if (offloaded_) return;
  const int width = weights.hyperparameters().width;
  const Range own = weights.shard().of(spec.inner_width, weights.column_granule("ffn_down"));
  if (own.count == 0) return;
  if (!spec.norm.empty()) norm_ = weights.norm(spec.norm, width);
  own_width_ = own.count;
  if (spec.is_gated) {
    gate_and_up_ = weights.gated_linear("ffn_gate", "ffn_up", width, spec.inner_width, {.rows = {own}});
  } else {
    ungated_up_ = weights.linear("ffn_up", width, spec.inner_width, {.rows = {own}});
  }
  down_ = weights.linear("ffn_down", spec.inner_width, width, {.columns = {own}});
  inner_ = weights.memory().activations("feed-forward", spec.inner_width);
}

void FeedForward::forward(const Pass& pass, Destination out) const {
  if (offloaded_) return offloaded_->forward(pass, out);
  // A row split may leave a device nothing.
  if (inner_ == nullptr) return;
  const Input input{pass.hidden, pass.tokens, norm_};
  if (ungated_up_.weights.empty()) {
    gated_project(*pass.ops, input, gate_and_up_, activation_, inner_);
  } else {
    project(*pass.ops, input, ungated_up_, {inner_});
    pass.ops->pointwise(
        {.x = inner_, .rows = pass.tokens, .columns = own_width_, .activation = activation_, .out = inner_});
  }
  project(*pass.ops, {inner_, pass.tokens}, down_, out);
}

}  // namespace trivet
