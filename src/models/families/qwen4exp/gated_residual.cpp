#include "models/families/qwen4exp/gated_residual.h"

namespace trivet::qwen4exp {

Streams read_streams(const ModelSource& source) {
  return {.count =
              source.settings.integer("hyper_connection.count", HyperShape::kMinCount, HyperShape::kMaxCount),
          .width = source.sizes.width,
          .rank = source.settings.integer("hyper_connection.low_rank", 1, kMaxWidth)};
}

ReadStreams::ReadStreams(const WeightReader& weights, const Streams& streams, const std::string& name)
    : streams_(streams),
      norm_(weights.norm(name + "_norm", streams.total_width())),
      down_and_inject_(
          weights.layer() == WeightReader::kNoLayer
              ? std::vector{weights.linear(name + "_down", streams.total_width(), streams.rank)}
              : weights.fusable_linears(name + "_down_inject", streams.total_width(),
                                        {{name + "_down", streams.rank}, {name + "_inject", streams.count}})),
      up_(weights.linear(name + "_up", streams.rank, streams.total_width())),
      normed_(weights.memory().activations("normed streams", streams.total_width())),
      low_rank_(weights.memory().activations("low-rank gates", streams.rank)),
      gates_(weights.memory().activations("stream gates", streams.total_width())) {
  weights.memory().declare(OpFamily::HyperConnections);
}

void ReadStreams::forward(const Pass& pass) const {
  Ops& ops = *pass.ops;
  streams_.normalize(pass, Streams::values(pass), norm_, normed_);
  const LinearOutput down{&down_and_inject_.front(), low_rank_};
  if (down_and_inject_.size() == 1) {
    project(ops, {normed_, pass.tokens}, {down});
  } else {
    project(ops, {normed_, pass.tokens}, {down, {&down_and_inject_.back(), Streams::inject_logits(pass)}});
  }
  ops.pointwise({.x = low_rank_,
                 .rows = pass.tokens,
                 .columns = streams_.rank,
                 .input_scale = 1 / static_cast<float>(streams_.count),
                 .activation = {Activation::Function::Silu},
                 .out = low_rank_});
  project(ops, {low_rank_, pass.tokens}, up_, {gates_});
  ops.hyper().stream_mean({streams_.shape(pass), normed_, gates_, pass.hidden});
}

}  // namespace trivet::qwen4exp
