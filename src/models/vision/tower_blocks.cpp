#include "models/vision/tower_blocks.h"

#include <fmt/format.h>

#include <cmath>
#include <utility>

#include "base/fail.h"

namespace trivet {

float* TowerShape::patch_rows(const WeightReader& weights, std::string_view name, int values) const {
  return reinterpret_cast<float*>(
      weights.memory().scratch(fmt::format("tower's {}", name), sizeof(float) * max_patches * values));
}

float* TowerShape::token_rows(const WeightReader& weights, std::string_view name, int values) const {
  return reinterpret_cast<float*>(weights.memory().scratch(
      fmt::format("tower's {}", name), sizeof(float) * (max_patches / patches_per_token) * values));
}

AxialRope::AxialRope(int head_size, float base, int32_t first_axis) {
  if (head_size % 4 != 0) fail("the vision tower's heads of size {} cannot turn with two axes", head_size);
  const int pairs = head_size / 4;
  for (int i = 0; i < 2 * pairs; ++i) {
    frequencies.push_back(1 / std::pow(base, static_cast<float>(i % pairs) / static_cast<float>(pairs)));
    axes.push_back(i < pairs ? first_axis : 1 - first_axis);
  }
}

PatchAttention::PatchAttention(const WeightReader& weights, const TowerShape& shape, const AxialRope* rope,
                               AttentionOp op)
    : op_(op),
      keys_(shape.patch_rows(weights, "keys", shape.layers.kv_heads * shape.layers.head_size)),
      values_(shape.patch_rows(weights, "values", shape.layers.kv_heads * shape.layers.head_size)) {
  const TowerLayers& layers = shape.layers;
  op_.heads = layers.heads;
  op_.kv_heads = layers.kv_heads;
  op_.head_size = layers.head_size;
  op_.q = shape.patch_rows(weights, "queries", layers.heads * layers.head_size);
  op_.k = keys_;
  op_.v = values_;
  op_.out = shape.patch_rows(weights, "sublayer rows", layers.heads * layers.head_size);
  if (rope == nullptr) return;
  rope_ = {.head_size = layers.head_size,
           .head_stride = layers.head_size,
           .rope = {weights.memory().constants(rope->frequencies), layers.head_size, Rope::Pairing::Halves},
           .axes = reinterpret_cast<const int32_t*>(
               weights.memory().constant_bytes(std::as_bytes(std::span(rope->axes))))};
}

void PatchAttention::forward(const TilePass& pass) const {
  AttentionOp op = op_;
  op.batch = pass.batch;
  op.keys = pass.cache.keys;
  op.values = pass.cache.values;
  if (rope_.rope.dimensions > 0) {
    const auto rotate = [&](float* x, int heads, RmsNorm& norm) {
      RopeOp rope = rope_;
      rope.x = x;
      rope.tokens = pass.patches;
      rope.heads = heads;
      rope.norm = std::exchange(norm, {});
      rope.positions = pass.cells;
      pass.ops->rope(rope);
    };
    rotate(op.q, op.heads, op.q_norm);
    rotate(keys_, op.kv_heads, op.k_norm);
  }
  pass.ops->attention(op);
}

NormOp read_patch_norm(const WeightReader& weights, std::string_view name, int width) {
  const RmsNorm gain = weights.norm(name, width);
  return {.kind = NormOp::Kind::Layer,
          .columns = width,
          .weight = gain.weight,
          .bias = weights.bias(name, width),
          .epsilon = gain.epsilon};
}

void apply_patch_norm(Ops& ops, NormOp norm, const float* x, int rows, Destination out) {
  norm.x = x;
  norm.rows = rows;
  norm.out = out.rows;
  norm.accumulate = out.accumulate;
  ops.norm(norm);
}

TowerBlock siglip_layer(const WeightReader& weights, const TowerShape& shape, const AxialRope* rope) {
  const int width = shape.width;
  const TowerLayers& layers = shape.layers;
  const int queries = layers.heads * layers.head_size;
  const int keys = layers.kv_heads * layers.head_size;
  const PatchAttention attention(weights, shape, rope,
                                 {.scale = 1 / std::sqrt(static_cast<float>(layers.head_size))});
  const NormOp attention_norm = read_patch_norm(weights, "ln1", width);
  const std::vector<Linear> inputs =
      weights.fusable_linears("attn_qkv", width, {{"attn_q", queries}, {"attn_k", keys}, {"attn_v", keys}});
  const Linear output = weights.linear("attn_out", queries, width);
  const NormOp feed_forward_norm = read_patch_norm(weights, "ln2", width);
  const Linear up = weights.linear("ffn_up", width, layers.inner_width);
  const Linear down = weights.linear("ffn_down", layers.inner_width, width);
  float* normed = shape.patch_rows(weights, "sublayer rows", width);
  float* inner = shape.patch_rows(weights, "inner rows", layers.inner_width);

  return [=](const TilePass& pass) {
    Ops& ops = *pass.ops;
    const Destination residual{pass.hidden, /*accumulate=*/true};
    apply_patch_norm(ops, attention_norm, pass.hidden, pass.patches, {normed});
    project(ops, {normed, pass.patches},
            {{&inputs.at(0), attention.queries()},
             {&inputs.at(1), attention.keys()},
             {&inputs.at(2), attention.values()}});
    attention.forward(pass);
    project(ops, {attention.result(), pass.patches}, output, residual);

    apply_patch_norm(ops, feed_forward_norm, pass.hidden, pass.patches, {normed});
    project(ops, {normed, pass.patches}, up, {inner});
    ops.pointwise({.x = inner,
                   .rows = pass.patches,
                   .columns = layers.inner_width,
                   .activation = {Activation::Function::GeluTanh},
                   .out = inner});
    project(ops, {inner, pass.patches}, down, residual);
  };
}

void pool_patches(const TilePass& pass, int width, float scale, float* out) {
  const int pooled = pass.patches / pass.tokens;
  for (int i = 0; i < pooled; ++i) {
    pass.ops->pointwise({.x = pass.hidden + ptrdiff_t{i} * width,
                         .rows = pass.tokens,
                         .columns = width,
                         .scale = scale / static_cast<float>(pooled),
                         .out = out,
                         .accumulate = i > 0,
                         .x_stride = pooled * width});
  }
}

}  // namespace trivet
