#include "ops/reference/gated_streams.h"

#include <algorithm>
#include <cmath>

#include "ops/reference/functions.h"
#include "ops/reference/plain.h"
#include "ops/reference/rounding.h"

namespace trivet::reference {
namespace {

Estimate times_sigmoid(double value, double logit) {
  return activate({Activation::Function::Sigmoid}, {logit}, {value});
}

double signed_root(double score) {
  if (score == 0) return 0;
  return std::copysign(std::sqrt(std::max(std::abs(score), double{StreamScoreOp::kLeastScore})), score);
}

}  // namespace

Row stream_norm(const StreamNormOp& op) {
  const ptrdiff_t width = op.shape.width;
  Row out;
  for (int row = 0; row < op.shape.rows(); ++row) {
    append(out, norm({.x = op.streams + row * width,
                      .rows = 1,
                      .columns = op.shape.width,
                      .weight = op.weight + row % op.shape.count * width,
                      .epsilon = op.epsilon}));
  }
  return out;
}

Row stream_mean(const StreamMeanOp& op) {
  const auto& [tokens, count, width] = op.shape;
  Row out(static_cast<size_t>(tokens) * width);
  for (ptrdiff_t i = 0; i < ptrdiff_t{op.shape.rows()} * width; ++i) {
    Estimate& mean = out[i / width / count * width + i % width];
    mean = mean.plus(times_sigmoid(op.streams[i], op.gates[i]).times(1.0 / count));
  }
  return out;
}

Row stream_inject(const StreamInjectOp& op) {
  const auto& [tokens, count, width] = op.shape;
  Row out;
  for (ptrdiff_t i = 0; i < ptrdiff_t{op.shape.rows()} * width; ++i) {
    const double logit = double{op.logit_scale} * op.logits[i / width];
    const Estimate term = times_sigmoid(op.x[i / width / count * width + i % width], logit).times(op.scale);
    out.push_back(op.accumulate ? term.plus({op.streams[i], f32_variance(op.streams[i])}) : term);
  }
  return out;
}

Row stream_score(const StreamScoreOp& op) {
  const int width = op.shape.width;
  Row out;
  for (int row = 0; row < op.shape.rows(); ++row) {
    const Row query = read_row(op.queries, row, width);
    const Row key = read_row(op.keys, row, width);
    const double score = dot(query, key).value / std::sqrt(width);
    // One rounding for each level of a tree of additions.
    const double magnitude = std::abs(score) + std::sqrt(mean_square(query, 0) * mean_square(key, 0));
    const double doubt = Estimate{0, f32_variance(magnitude) * std::log2(2.0 * width)}.tolerance();
    // The root is steep near 0, so the interval is carried through it, and not a slope.
    const double spread = signed_root(score + doubt) - signed_root(score - doubt);
    const double deviation = spread / Estimate{0, 1}.tolerance();
    out.push_back({signed_root(score), deviation * deviation + f32_variance(signed_root(score))});
  }
  return out;
}

}  // namespace trivet::reference
