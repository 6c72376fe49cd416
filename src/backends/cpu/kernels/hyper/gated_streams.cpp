#include "backends/cpu/kernels/hyper/gated_streams.h"

#include <algorithm>
#include <cmath>

#include "backends/cpu/simd/math.h"

namespace trivet::cpu {
namespace {

float dot_of_rows(const float* a, const float* b, int width) {
  Floats sums{};
  for (int i = 0; i < width; i += kLanes)
    sums = multiply_add(load_up_to(width - i, a + i), load_up_to(width - i, b + i), sums);
  return sum_of_lanes(sums);
}

}  // namespace

void normalize_stream(const StreamNormOp& op, ptrdiff_t row) {
  const int width = op.shape.width;
  const float* x = op.streams + row * width;
  const float* weight = op.weight + row % op.shape.count * width;
  const float factor = 1 / std::sqrt(dot_of_rows(x, x, width) / static_cast<float>(width) + op.epsilon);
  for (int i = 0; i < width; i += kLanes) {
    const int left = width - i;
    store_up_to(left, load_up_to(left, x + i) * factor * load_up_to(left, weight + i),
                op.out + row * width + i);
  }
}

void average_streams(const StreamMeanOp& op, ptrdiff_t token) {
  const auto& [tokens, count, width] = op.shape;
  for (int i = 0; i < width; i += kLanes) {
    const int left = width - i;
    Floats sum{};
    for (ptrdiff_t row = token * count; row < (token + 1) * count; ++row) {
      const Floats gate = sigmoid(load_up_to(left, op.gates + row * width + i));
      sum = multiply_add(gate, load_up_to(left, op.streams + row * width + i), sum);
    }
    store_up_to(left, sum / static_cast<float>(count), op.out + token * width + i);
  }
}

void inject_into_stream(const StreamInjectOp& op, ptrdiff_t row) {
  const int width = op.shape.width;
  const Floats gate = sigmoid(splat(op.logit_scale * op.logits[row])) * op.scale;
  const float* x = op.x + row / op.shape.count * width;
  float* out = op.streams + row * width;
  for (int i = 0; i < width; i += kLanes) {
    const int left = width - i;
    const Floats earlier = op.accumulate ? load_up_to(left, out + i) : Floats{};
    store_up_to(left, multiply_add(gate, load_up_to(left, x + i), earlier), out + i);
  }
}

void score_stream(const StreamScoreOp& op, ptrdiff_t row) {
  const int width = op.shape.width;
  const float score = dot_of_rows(op.queries + row * width, op.keys + row * width, width) /
                      std::sqrt(static_cast<float>(width));
  const float root = std::sqrt(std::max(std::abs(score), StreamScoreOp::kLeastScore));
  op.logits[row] = score == 0 ? 0 : std::copysign(root, score);
}

}  // namespace trivet::cpu
