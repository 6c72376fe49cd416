#include "ops/hyper.h"

#include <algorithm>
#include <climits>

#include "base/fail.h"
#include "ops/value_types.h"

namespace trivet {
namespace {

/// A small batch gets more slabs for each token, so that it still keeps a device busy.
size_t scratch_rows(int tokens) {
  return std::max(size_t{kHyperScratchParts} * tokens, size_t{64} * std::min(tokens, 256));
}

void check_hyper_range(const char* what, int value, int least, int most) {
  if (value < least || value > most) fail("mHC takes {} to {} {}, not {}", least, most, what, value);
}

void check_hyper_type(const char* what, TensorType type) {
  if (!is_value_type(type)) fail("mHC takes {} in F32, F16 or BF16, not {}", what, type_info(type).name);
}

void check_hyper_counts(int tokens, int count) {
  check_hyper_range("tokens", tokens, 0, INT_MAX);
  check_hyper_range("streams", count, HyperShape::kMinCount, HyperShape::kMaxCount);
}

void check_hyper_shape(const HyperShape& shape) {
  check_hyper_counts(shape.tokens, shape.count);
  check_hyper_range("values in a stream", shape.width, 1, HyperShape::kMaxWidth);
  check_hyper_type("streams", shape.type);
}

bool check_has_tokens(const StreamShape& shape) {
  check_hyper_shape({shape.tokens, shape.count, shape.width});
  return shape.tokens > 0;
}

void check_hyper_parts(const HyperSums& sums) {
  check_hyper_range("slabs of sums", sums.parts, 1, HyperSums::kMaxParts);
}

}  // namespace

size_t hyper_scratch_bytes(const HyperShape& shape) {
  return scratch_rows(shape.tokens) * (hyper_mix_count(shape.count) + 1) * sizeof(float);
}

HyperSums hyper_scratch_sums(const HyperPreOp& op, int parts) {
  const size_t tokens = op.shape.tokens;
  parts = std::min(parts, static_cast<int>(scratch_rows(op.shape.tokens) / tokens));
  auto* products = reinterpret_cast<float*>(op.scratch);
  return {parts, products, products + parts * tokens * op.mixes()};
}

void HyperOps::gates(const HyperGatesOp& op) {
  check_hyper_counts(op.tokens, op.count);
  if (op.tokens > 0) queue_gates(op);
}

void HyperOps::expand(const HyperExpandOp& op) {
  check_hyper_shape(op.shape);
  if (op.shape.tokens > 0) queue_expand(op);
}

void HyperOps::post(const HyperPostOp& op) {
  check_hyper_shape(op.shape);
  if (op.shape.tokens > 0) queue_post(op);
}

void HyperOps::product(const HyperProductOp& op) {
  check_hyper_range("tokens", op.tokens, 0, INT_MAX);
  check_hyper_range("columns", op.columns, 1, HyperShape::kMaxCount * HyperShape::kMaxWidth);
  check_hyper_range("mixes", op.mixes, 1, HyperProductOp::kMaxMixes);
  check_hyper_type("streams", op.type);
  check_hyper_parts(op.sums);
  if (op.tokens > 0) queue_product(op);
}

void HyperOps::pre(const HyperPreOp& op) {
  check_hyper_shape(op.shape);
  if (op.norm.weight != nullptr) check_hyper_type("a norm's weight", op.norm.type);
  if (op.shape.tokens == 0) return;
  if (op.weights == nullptr) {
    check_hyper_parts(op.sums);
    if (op.update.x != nullptr) fail("mHC needs weights to update the streams and then mix them");
  } else if (op.scratch == nullptr) {
    fail("mHC needs {} bytes of scratch to mix the streams", hyper_scratch_bytes(op.shape));
  }
  queue_pre(op);
}

void HyperOps::stream_norm(const StreamNormOp& op) {
  if (check_has_tokens(op.shape)) queue_stream_norm(op);
}

void HyperOps::stream_mean(const StreamMeanOp& op) {
  if (check_has_tokens(op.shape)) queue_stream_mean(op);
}

void HyperOps::stream_inject(const StreamInjectOp& op) {
  if (check_has_tokens(op.shape)) queue_stream_inject(op);
}

void HyperOps::stream_score(const StreamScoreOp& op) {
  if (check_has_tokens(op.shape)) queue_stream_score(op);
}

}  // namespace trivet
