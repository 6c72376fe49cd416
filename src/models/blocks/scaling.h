// Blocks that scale the embeddings or the logits.
#pragma once

#include "models/block.h"
#include "models/network.h"
#include "models/settings/settings.h"
#include "models/weights/weight_reader.h"

namespace trivet {

/// hidden *= scale, for embeddings but not for input rows. The scale cannot be folded into the embedding
/// table, which may be the output matrix too.
class EmbeddingScale final : public Block {
 public:
  EmbeddingScale(const WeightReader& weights, float scale)
      : width_(weights.hyperparameters().width), scale_(scale) {}

  void forward(const Pass& pass) const override {
    if (pass.has_input_rows) return;
    pass.ops->pointwise(
        {.x = pass.hidden, .rows = pass.tokens, .columns = width_, .scale = scale_, .out = pass.hidden});
  }

 private:
  int width_;
  float scale_;
};

/// logits *= scale, and then if there is a cap, logits = cap * tanh(logits / cap)
class LogitScale final : public Block {
 public:
  LogitScale(const WeightReader& weights, float scale, float cap)
      : op_{.columns = weights.hyperparameters().vocabulary, .input_scale = scale} {
    if (cap == 0) return;
    op_.input_scale /= cap;
    op_.activation = {Activation::Function::Tanh};
    op_.scale = cap;
  }

  void forward(const Pass& pass) const override {
    PointwiseOp op = op_;
    op.x = op.out = pass.output;
    op.rows = pass.tokens;
    pass.ops->pointwise(op);
  }

 private:
  PointwiseOp op_;
};

inline void scale_embeddings(Network& network, float scale) {
  network.input = chain(network.input, single_block<EmbeddingScale>(scale));
}

/// Also caps them, if the file says so.
inline void scale_logits(Network& network, Settings& settings, float scale = 1) {
  const float cap = settings.positive("final_logit_softcapping", 0);
  if (scale == 1 && cap == 0) return;
  BlockBuilder& logits = network.heads.at(Output::Logits).build;
  logits = chain(logits, single_block<LogitScale>(scale, cap));
}

}  // namespace trivet
