// The kernels of ops/gated_streams.h.
#pragma once

#include "kernels/numbers.h"
#include "kernels/reduce.h"
#include "ops/gated_streams.h"

namespace trivet::kernels::hyper {

/// For kernels with a work-group for each stream of each token.
template <Thread T>
struct StreamRows {
  static constexpr int kThreads = 256;
  using Sums = std::array<float, kThreads / T::kLanes>;

  /// Gives a . b to every thread.
  static TRIVET_DEVICE float dot(const T& t, const float* a, const float* b, int width) {
    float own = 0;
#pragma unroll 4
    for (int i = t.id(); i < width; i += kThreads) own = T::fma(a[i], b[i], own);
    own = sum_lanes<T::kLanes>(t, own);
    Sums& sums = element<Sums>(t.local(), 0);
    if (t.id() % T::kLanes == 0) sums[t.id() / T::kLanes] = own;
    t.local_barrier();
    float product = 0;
#pragma unroll
    for (const float sum : sums) product += sum;
    return product;
  }
};

template <Thread T>
struct StreamNorm : StreamRows<T> {
  using Rows = StreamRows<T>;

  StreamNormOp op;

  static void launch(Queue& queue, const StreamNormOp& norm) {
    T::launch(queue, StreamNorm{{}, norm}, {norm.shape.rows()}, sizeof(typename Rows::Sums));
  }

  TRIVET_DEVICE void operator()(const T& t) const {
    const int width = op.shape.width;
    const float* x = row_at(op.streams, t.group().x, width);
    const float* weight = row_at(op.weight, t.group().x % op.shape.count, width);
    float* out = row_at(op.out, t.group().x, width);
    const float factor = inverse_rms<T>(Rows::dot(t, x, x, width), width, op.epsilon);
#pragma unroll 4
    for (int i = t.id(); i < width; i += Rows::kThreads) out[i] = x[i] * factor * weight[i];
  }
};

template <Thread T>
struct StreamScore : StreamRows<T> {
  using Rows = StreamRows<T>;

  StreamScoreOp op;

  static void launch(Queue& queue, const StreamScoreOp& score) {
    T::launch(queue, StreamScore{{}, score}, {score.shape.rows()}, sizeof(typename Rows::Sums));
  }

  TRIVET_DEVICE void operator()(const T& t) const {
    const int row = t.group().x;
    const int width = op.shape.width;
    const float score = Rows::dot(t, row_at(op.queries, row, width), row_at(op.keys, row, width), width) *
                        T::rsqrt(static_cast<float>(width));
    const float size = std::max(score < 0 ? -score : +score, float{StreamScoreOp::kLeastScore});
    const float root = score == 0 ? 0.0F : size * T::rsqrt(size);
    if (t.id() == 0) op.logits[row] = score < 0 ? -root : +root;
  }
};

/// A thread for each column of each token. The grid is (tokens, pieces of a row).
template <Thread T>
struct StreamMean {
  static constexpr int kThreads = 128;

  StreamMeanOp op;

  static void launch(Queue& queue, const StreamMeanOp& mean) {
    T::launch(queue, StreamMean{mean}, {mean.shape.tokens, ceil_div(mean.shape.width, kThreads)}, 0);
  }

  TRIVET_DEVICE void operator()(const T& t) const {
    const int width = op.shape.width;
    const int column = t.group().y * kThreads + t.id();
    if (column >= width) return;
    float sum = 0;
#pragma unroll 4
    for (int stream = 0; stream < op.shape.count; ++stream) {
      const int row = t.group().x * op.shape.count + stream;
      sum = T::fma(sigmoid<T>(row_at(op.gates, row, width)[column]), row_at(op.streams, row, width)[column],
                   sum);
    }
    row_at(op.out, t.group().x, width)[column] = sum / static_cast<float>(op.shape.count);
  }
};

/// A thread for each value of the streams. The grid is (rows, pieces of a row).
template <Thread T>
struct StreamInject {
  static constexpr int kThreads = 256;

  StreamInjectOp op;

  static void launch(Queue& queue, const StreamInjectOp& inject) {
    T::launch(queue, StreamInject{inject}, {inject.shape.rows(), ceil_div(inject.shape.width, kThreads)}, 0);
  }

  TRIVET_DEVICE void operator()(const T& t) const {
    const int row = t.group().x;
    const int column = t.group().y * kThreads + t.id();
    if (column >= op.shape.width) return;
    const float x = row_at(op.x, row / op.shape.count, op.shape.width)[column];
    float& out = row_at(op.streams, row, op.shape.width)[column];
    out = T::fma(op.scale * sigmoid<T>(op.logit_scale * op.logits[row]), x, op.accumulate ? +out : 0.0F);
  }
};

}  // namespace trivet::kernels::hyper
