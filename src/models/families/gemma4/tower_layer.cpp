#include "models/families/gemma4/tower_layer.h"

#include <fmt/format.h>

#include <cmath>
#include <limits>

#include "models/blocks/self_attention.h"

namespace trivet::gemma4 {
namespace {

struct Interval {
  float least;
  float most;

  bool is_bounded() const { return std::isfinite(least) || std::isfinite(most); }

  void clamp(Ops& ops, const float* x, int rows, int columns, float* out) const {
    // An activation has only an upper limit, so the lower one applies to the negated values.
    for (const float sign : {1.0F, -1.0F}) {
      ops.pointwise({.x = sign > 0 ? x : out,
                     .rows = rows,
                     .columns = columns,
                     .input_scale = sign,
                     .activation = {Activation::Function::Identity, sign > 0 ? most : -least},
                     .scale = sign,
                     .out = out});
    }
  }
};

/// clamp(W clamp(x))
class ClampedLinear {
 public:
  ClampedLinear(const WeightReader& weights, const TowerShape& shape, const Bounds& bounds,
                std::string_view name, int inputs, int outputs)
      : linear_(weights.linear(name, inputs, outputs)),
        inputs_(inputs),
        outputs_(outputs),
        input_(interval(bounds, fmt::format("blk.{}.{}.input", weights.layer(), name))),
        output_(interval(bounds, fmt::format("blk.{}.{}.output", weights.layer(), name))),
        clamped_(input_.is_bounded() ? shape.patch_rows(weights, "clamped rows", inputs) : nullptr) {}

  void forward(const TilePass& pass, const float* x, float* out) const {
    if (input_.is_bounded()) input_.clamp(*pass.ops, x, pass.patches, inputs_, clamped_);
    project(*pass.ops, {input_.is_bounded() ? clamped_ : x, pass.patches}, linear_, {out});
    if (output_.is_bounded()) output_.clamp(*pass.ops, out, pass.patches, outputs_, out);
  }

 private:
  static Interval interval(const Bounds& bounds, const std::string& stem) {
    const auto bound = [&](const char* ending, float fallback) {
      const auto found = bounds.find(stem + ending);
      return found != bounds.end() ? found->second : fallback;
    };
    constexpr float kInfinity = std::numeric_limits<float>::infinity();
    return {bound("_min", -kInfinity), bound("_max", kInfinity)};
  }

  Linear linear_;
  int inputs_;
  int outputs_;
  Interval input_;
  Interval output_;
  float* clamped_;
};

TowerBlock attention_block(const WeightReader& weights, const TowerShape& shape, const AxialRope& rope,
                           const Bounds& bounds) {
  const int width = shape.width;
  const int head_size = shape.layers.head_size;
  const ClampedLinear query(weights, shape, bounds, "attn_q", width, shape.layers.heads * head_size);
  const ClampedLinear key(weights, shape, bounds, "attn_k", width, shape.layers.kv_heads * head_size);
  const ClampedLinear value(weights, shape, bounds, "attn_v", width, shape.layers.kv_heads * head_size);
  const ClampedLinear output(weights, shape, bounds, "attn_out", shape.layers.heads * head_size, width);
  const PatchAttention attention(weights, shape, &rope,
                                 {.q_norm = weights.norm("attn_q_norm", head_size),
                                  .k_norm = weights.norm("attn_k_norm", head_size),
                                  .v_norm = unweighted_norm(weights)});
  const RmsNorm norm = weights.norm("ln1", width);
  const RmsNorm post_norm = weights.norm("attn_post_norm", width);
  float* rows = shape.patch_rows(weights, "normed rows", width);
  return [=](const TilePass& pass) {
    normalize(*pass.ops, {pass.hidden, pass.patches, norm}, width, {rows});
    query.forward(pass, rows, attention.queries());
    key.forward(pass, rows, attention.keys());
    value.forward(pass, rows, attention.values());
    attention.forward(pass);
    output.forward(pass, attention.result(), rows);
    normalize(*pass.ops, {rows, pass.patches, post_norm}, width, {pass.hidden, /*accumulate=*/true});
  };
}

TowerBlock feed_forward_block(const WeightReader& weights, const TowerShape& shape, const Bounds& bounds) {
  const int width = shape.width;
  const int inner_width = shape.layers.inner_width;
  const ClampedLinear gate(weights, shape, bounds, "ffn_gate", width, inner_width);
  const ClampedLinear up(weights, shape, bounds, "ffn_up", width, inner_width);
  const ClampedLinear down(weights, shape, bounds, "ffn_down", inner_width, width);
  const RmsNorm norm = weights.norm("ln2", width);
  const RmsNorm post_norm = weights.norm("ffn_post_norm", width);
  float* rows = shape.patch_rows(weights, "normed rows", width);
  float* gates = shape.patch_rows(weights, "gates", inner_width);
  float* inner = shape.patch_rows(weights, "inner rows", inner_width);
  return [=](const TilePass& pass) {
    normalize(*pass.ops, {pass.hidden, pass.patches, norm}, width, {rows});
    gate.forward(pass, rows, gates);
    up.forward(pass, rows, inner);
    pass.ops->pointwise({.x = gates,
                         .rows = pass.patches,
                         .columns = inner_width,
                         .activation = {Activation::Function::GeluTanh},
                         .times = inner,
                         .out = inner});
    down.forward(pass, inner, rows);
    normalize(*pass.ops, {rows, pass.patches, post_norm}, width, {pass.hidden, /*accumulate=*/true});
  };
}

}  // namespace

TowerBlock tower_layer(const WeightReader& weights, const TowerShape& shape, const AxialRope& rope,
                       const Bounds& bounds) {
  return [attention = attention_block(weights, shape, rope, bounds),
          feed_forward = feed_forward_block(weights, shape, bounds)](const TilePass& pass) {
    attention(pass);
    feed_forward(pass);
  };
}

}  // namespace trivet::gemma4
