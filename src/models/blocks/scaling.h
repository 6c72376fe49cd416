// Blocks that scale the embeddings or the logits.
#pragma once

#include "models/block.h"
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

/// logits = cap * tanh(logits / cap)
class LogitSoftCap final : public Block {
 public:
  LogitSoftCap(const WeightReader& weights, float cap)
      : vocabulary_(weights.hyperparameters().vocabulary), cap_(cap) {}

  void forward(const Pass& pass) const override {
    pass.ops->pointwise({.x = pass.output,
                         .rows = pass.tokens,
                         .columns = vocabulary_,
                         .input_scale = 1 / cap_,
                         .activation = {Activation::Function::Tanh},
                         .scale = cap_,
                         .out = pass.output});
  }

 private:
  int vocabulary_;
  float cap_;
};

}  // namespace trivet
