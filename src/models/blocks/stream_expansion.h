#pragma once

#include "models/block.h"
#include "models/weights/weight_reader.h"
#include "ops/hyper.h"

namespace trivet {

/// Starts every residual stream as a copy of the embedding. The streams are the first carried array.
class StreamExpansion final : public Block {
 public:
  StreamExpansion(const WeightReader& weights, int streams)
      : streams_(streams), width_(weights.hyperparameters().width) {}

  void forward(const Pass& pass) const override {
    pass.ops->hyper().expand({{pass.tokens, streams_, width_}, pass.hidden, pass.carried(0)});
  }

 private:
  int streams_;
  int width_;
};

}  // namespace trivet
