#pragma once

#include <string_view>

#include "models/block.h"
#include "models/weights/weight_reader.h"

namespace trivet {

/// hidden = LayerNorm(hidden), with a bias if the file has one. After a `residual`, it makes a post-norm
/// layer.
class LayerNorm final : public Block {
 public:
  LayerNorm(const WeightReader& weights, std::string_view name) {
    const Hyperparameters& sizes = weights.hyperparameters();
    op_ = {.kind = NormOp::Kind::Layer,
           .columns = sizes.width,
           .weight = weights.norm(name, sizes.width).weight,
           .bias = weights.bias(name, sizes.width),
           .epsilon = sizes.norm_epsilon};
  }

  void forward(const Pass& pass) const override {
    NormOp op = op_;
    op.x = op.out = pass.hidden;
    op.rows = pass.tokens;
    pass.ops->norm(op);
  }

 private:
  NormOp op_;
};

}  // namespace trivet
