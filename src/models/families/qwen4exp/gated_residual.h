// Several residual streams X, in place of one and of every norm between blocks. Around a sublayer f:
//
//     Z     = norm(X), each stream alone
//     input = the mean over the streams of sigmoid(up(silu(down(Z) / count))) * Z
//     X[s] += 2 * sigmoid(inject(Z) / count)[s] * f(input)
#pragma once

#include "models/blocks/residual.h"
#include "models/settings/model_source.h"
#include "ops/hyper.h"

namespace trivet::qwen4exp {

struct Streams {
  int count = 0;
  int width = 0;  ///< of one stream
  int rank = 0;   ///< between `down` and `up`

  int total_width() const { return count * width; }
  StreamShape shape(const Pass& pass) const { return {pass.tokens, count, width}; }

  /// Two arrays pass from block to block: X, and inject(Z).
  std::vector<int> carried_widths() const { return {total_width(), count}; }
  static float* values(const Pass& pass) { return pass.carried(0); }
  static float* inject_logits(const Pass& pass) { return pass.carried(1); }

  void normalize(const Pass& pass, const float* x, const RmsNorm& norm, float* out) const {
    pass.ops->hyper().stream_norm({shape(pass), x, norm.weight, norm.epsilon, out});
  }
};

Streams read_streams(const ModelSource& source);

/// Puts the next sublayer's input into Pass::hidden. Before the head, there is no `inject`.
class ReadStreams final : public Block {
 public:
  /// `name` starts the names of its tensors.
  ReadStreams(const WeightReader& weights, const Streams& streams, const std::string& name);

  void forward(const Pass& pass) const override;

 private:
  Streams streams_;
  RmsNorm norm_;
  std::vector<Linear> down_and_inject_;
  Linear up_;
  float* normed_;
  float* low_rank_;
  float* gates_;
};

/// Runs the sublayer, and adds its result to the streams.
template <Sublayer F>
class WriteStreams final : public Block {
 public:
  WriteStreams(F sublayer, const WeightReader& weights, const Streams& streams)
      : sublayer_(std::move(sublayer)),
        streams_(streams),
        result_{weights.memory().activations("sublayer result", streams.width)} {}

  void forward(const Pass& pass) const override { sublayer_.forward(pass, pass.shard_destination(result_)); }
  std::optional<Destination> sum_destination(const Pass& /*pass*/) const override { return result_; }
  void resume(const Pass& pass) const override {
    pass.ops->hyper().stream_inject({.shape = streams_.shape(pass),
                                     .x = result_.rows,
                                     .logits = Streams::inject_logits(pass),
                                     .logit_scale = 1 / static_cast<float>(streams_.count),
                                     .scale = 2,
                                     .streams = Streams::values(pass),
                                     .accumulate = true});
  }
  bool mixes_tokens() const override { return F::kMixesTokens; }
  bool needs_host() const override { return sublayer_needs_host(sublayer_); }

 private:
  F sublayer_;
  Streams streams_;
  Destination result_;
};

template <Sublayer F>
BlockPtr write_streams(F sublayer, const WeightReader& weights, const Streams& streams) {
  return std::make_shared<WriteStreams<F>>(std::move(sublayer), weights, streams);
}

}  // namespace trivet::qwen4exp
