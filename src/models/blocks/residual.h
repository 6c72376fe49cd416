// Blocks that add a sublayer's result to the residual stream.
#pragma once

#include <concepts>
#include <memory>
#include <string_view>
#include <utility>

#include "models/block.h"
#include "models/weights/weight_reader.h"

namespace trivet {

/// A function of Pass::hidden, such as attention or a feed-forward network. In a row split it has a shard of
/// the weights, and gives that shard's term of the result.
template <class F>
concept Sublayer = requires(const F& sublayer, const Pass& pass, Destination out) {
  sublayer.forward(pass, out);
  { F::kMixesTokens } -> std::convertible_to<bool>;
};

/// hidden += f(hidden)
template <Sublayer F>
class Residual final : public Block {
 public:
  explicit Residual(F sublayer) : sublayer_(std::move(sublayer)) {}

  void forward(const Pass& pass) const override {
    sublayer_.forward(pass, pass.shard_destination(stream(pass)));
  }
  std::optional<Destination> sum_destination(const Pass& pass) const override { return stream(pass); }
  bool mixes_tokens() const override { return F::kMixesTokens; }
  bool needs_host() const override { return sublayer_needs_host(sublayer_); }

 private:
  static Destination stream(const Pass& pass) { return {pass.hidden, /*accumulate=*/true}; }

  F sublayer_;
};

/// hidden += scale * f(hidden)
template <Sublayer F>
class ScaledResidual final : public Block {
 public:
  ScaledResidual(F sublayer, const WeightReader& weights, float scale)
      : sublayer_(std::move(sublayer)),
        width_(weights.hyperparameters().width),
        scale_(scale),
        result_{weights.memory().activations("sublayer result", width_)} {}

  void forward(const Pass& pass) const override { sublayer_.forward(pass, pass.shard_destination(result_)); }
  std::optional<Destination> sum_destination(const Pass& /*pass*/) const override { return result_; }
  void resume(const Pass& pass) const override {
    pass.ops->pointwise({.x = result_.rows,
                         .rows = pass.tokens,
                         .columns = width_,
                         .scale = scale_,
                         .out = pass.hidden,
                         .accumulate = true});
  }
  bool mixes_tokens() const override { return F::kMixesTokens; }
  bool needs_host() const override { return sublayer_needs_host(sublayer_); }

 private:
  F sublayer_;
  int width_;
  float scale_;
  Destination result_;
};

/// The norm after a sublayer.
struct PostNorm {
  std::string_view name;
  std::optional<float> epsilon;  ///< if it is not that of the model's other norms
  /// One weight, or null. It multiplies the whole residual stream, after the sum.
  const float* stream_scale = nullptr;
};

/// hidden += norm(f(hidden))
template <Sublayer F>
class PostNormResidual final : public Block {
 public:
  PostNormResidual(F sublayer, const WeightReader& weights, const PostNorm& norm)
      : sublayer_(std::move(sublayer)),
        width_(weights.hyperparameters().width),
        norm_{weights.norm(norm.name, width_).weight,
              norm.epsilon.value_or(weights.hyperparameters().norm_epsilon)},
        stream_scale_(norm.stream_scale),
        result_{weights.memory().activations("sublayer result", width_)} {}

  void forward(const Pass& pass) const override { sublayer_.forward(pass, pass.shard_destination(result_)); }
  std::optional<Destination> sum_destination(const Pass& /*pass*/) const override { return result_; }
  void resume(const Pass& pass) const override {
    normalize(*pass.ops, {result_.rows, pass.tokens, norm_}, width_, {pass.hidden, /*accumulate=*/true},
              stream_scale_);
  }
  bool mixes_tokens() const override { return F::kMixesTokens; }
  bool needs_host() const override { return sublayer_needs_host(sublayer_); }

 private:
  F sublayer_;
  int width_;
  RmsNorm norm_;
  const float* stream_scale_;
  Destination result_;
};

template <Sublayer F>
BlockPtr post_norm_residual(F sublayer, const WeightReader& weights, const PostNorm& norm) {
  return std::make_shared<PostNormResidual<F>>(std::move(sublayer), weights, norm);
}

template <Sublayer F>
BlockPtr scaled_residual(F sublayer, const WeightReader& weights, float scale) {
  return std::make_shared<ScaledResidual<F>>(std::move(sublayer), weights, scale);
}

template <Sublayer F>
BlockPtr residual(F sublayer) {
  return std::make_shared<Residual<F>>(std::move(sublayer));
}

}  // namespace trivet
