#pragma once

#include "models/blocks/feed_forward.h"
#include "models/blocks/mixture_of_experts.h"
#include "models/blocks/residual.h"

namespace trivet::gemma4 {

/// hidden += norm(norm_1(dense(hidden)) + norm_2(experts(hidden)))
///
/// A row split divides only the experts. The dense network is small, and every device runs all of it, which
/// spares a second all-reduce.
class DenseAndExperts final : public Block {
 public:
  DenseAndExperts(const WeightReader& weights, const FeedForward::Spec& dense,
                  const MixtureOfExperts::Spec& experts, const PostNorm& post_norm)
      : width_(weights.hyperparameters().width),
        experts_(weights, experts),
        dense_(weights.unsharded(), dense),
        dense_norm_(weights.norm("post_ffw_norm_1", width_)),
        experts_norm_(weights.norm("post_ffw_norm_2", width_)),
        sum_norm_(weights.norm(post_norm.name, width_)),
        stream_scale_(post_norm.stream_scale),
        mixed_{weights.memory().activations("sublayer result", width_)},
        sum_(weights.memory().activations("dense and experts", width_)) {}

  void forward(const Pass& pass) const override { experts_.forward(pass, pass.shard_destination(mixed_)); }
  std::optional<Destination> sum_destination(const Pass& /*pass*/) const override { return mixed_; }

  void resume(const Pass& pass) const override {
    dense_.forward(pass, {sum_});
    normalize(*pass.ops, {sum_, pass.tokens, dense_norm_}, width_, {sum_});
    normalize(*pass.ops, {mixed_.rows, pass.tokens, experts_norm_}, width_, {sum_, /*accumulate=*/true});
    normalize(*pass.ops, {sum_, pass.tokens, sum_norm_}, width_, {pass.hidden, /*accumulate=*/true},
              stream_scale_);
  }

  bool needs_host() const override { return experts_.needs_host() || dense_.needs_host(); }

 private:
  int width_;
  // Offloaded weights must be built in the order in which they run.
  MixtureOfExperts experts_;
  FeedForward dense_;
  RmsNorm dense_norm_;
  RmsNorm experts_norm_;
  RmsNorm sum_norm_;
  const float* stream_scale_;
  Destination mixed_;
  float* sum_;
};

}  // namespace trivet::gemma4
