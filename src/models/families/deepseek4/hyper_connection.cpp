#include "models/families/deepseek4/hyper_connection.h"

#include <fmt/format.h>

namespace trivet::deepseek4 {
namespace {

enum CarriedArray : uint8_t { Streams, PostGates, CombGates };

}  // namespace

std::vector<int> stream_widths(const StreamConfig& config, int width) {
  return {config.count * width, config.count, config.count * config.count};
}

HyperConnection::HyperConnection(const WeightReader& weights, const StreamConfig& config, Place place,
                                 std::string_view name, const RmsNorm& norm)
    : place_(place), is_fused_(config.is_fused) {
  ModelMemory& memory = weights.memory();
  memory.declare(OpFamily::HyperConnections);
  const auto floats = [&](std::string_view ending, const std::vector<int64_t>& shape) {
    return memory.floats({&weights.tensor(fmt::format("{}_{}.weight", name, ending), shape)});
  };
  const HyperShape largest{memory.limits().tokens, config.count, weights.hyperparameters().width};
  const int mixes = place == Place::Last ? config.count : hyper_mix_count(config.count);
  pre_ = {.shape = largest,
          .weights = floats("fn", {config.count * largest.width, mixes}),
          .rms_epsilon = weights.hyperparameters().norm_epsilon,
          .gates = {.scale = floats("scale", {place == Place::Last ? 1 : 3}),
                    .base = floats("base", {mixes}),
                    .iterations = config.sinkhorn_iterations,
                    .pre_epsilon = config.epsilon,
                    .sinkhorn_epsilon = config.epsilon},
          .norm = {.weight = norm.weight, .epsilon = norm.epsilon},
          .scratch = memory.scratch("hyper-connection", hyper_scratch_bytes(largest))};
}

void HyperConnection::forward(const Pass& pass) const {
  float* const streams = pass.carried(Streams);
  float* const post = pass.carried(PostGates);
  float* const comb = pass.carried(CombGates);
  HyperOps& ops = pass.ops->hyper();
  HyperPreOp pre = pre_;
  pre.shape.tokens = pass.tokens;
  pre.streams = streams;
  pre.out = pass.hidden;
  if (place_ != Place::Last) {
    pre.gates.post = post;
    pre.gates.comb = comb;
  }

  if (place_ != Place::First) {
    const HyperUpdate update{.x = pass.hidden, .post = post, .comb = comb, .out = streams};
    if (is_fused_) {
      pre.update = update;
    } else {
      ops.post({pre.shape, streams, update});
    }
  }
  ops.pre(pre);
}

}  // namespace trivet::deepseek4
