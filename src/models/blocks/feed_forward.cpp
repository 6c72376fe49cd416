#include "models/blocks/feed_forward.h"

namespace trivet {

FeedForward::FeedForward(const WeightReader& weights, const Spec& spec)
    : offloaded_(OffloadedFeedForward::read(weights, spec.inner_width, spec.norm, spec.activation)),
      activation_(spec.activation) {
  if (offloaded_) return;
  const int width = weights.hyperparameters().width;
  const Range own = weights.shard().of(spec.inner_width, weights.column_granule("ffn_down"));
  if (own.count == 0) return;
  norm_ = weights.norm(spec.norm, width);
  gate_and_up_ = weights.gated_linear("ffn_gate", "ffn_up", width, spec.inner_width, {.rows = {own}});
  down_ = weights.linear("ffn_down", spec.inner_width, width, {.columns = {own}});
  inner_ = weights.memory().activations("feed-forward", spec.inner_width);
}

void FeedForward::forward(const Pass& pass, Destination out) const {
  if (offloaded_) return offloaded_->forward(pass, out);
  // A row split may leave a device nothing.
  if (inner_ == nullptr) return;
  gated_project(*pass.ops, {pass.hidden, pass.tokens, norm_}, gate_and_up_, activation_, inner_);
  project(*pass.ops, {inner_, pass.tokens}, down_, out);
}

}  // namespace trivet
