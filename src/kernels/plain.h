// The kernels of ops/plain.h.
#pragma once

#include "kernels/activation.h"
#include "kernels/reduce.h"
#include "ops/plain.h"

namespace trivet::kernels {

/// One work-group per row. A decode step has one row, so the time is all latency: each thread therefore loads
/// its first kHeld columns of every array at once, and keeps them in registers. It reads any further columns
/// again in each pass.
template <Thread T>
struct Norm {
  static constexpr int kThreads = T::kMatvecThreads;
  static constexpr int kSubGroups = kThreads / T::kLanes;
  static constexpr int kHeld = std::min(12, T::kLoadRegisters / 2);
  static constexpr int kGroupsPerUnit = 2;
  static constexpr bool kOverlapsPrevious = true;
  /// A sum from each sub-group, for the mean and for the squares.
  static constexpr int kLocalBytes = 2 * kSubGroups * sizeof(float);

  NormOp op;

  TRIVET_DEVICE void operator()(const T& t) const {
    const float* x = row_at(op.x, t.group().x, op.columns);
    float* out = row_at(op.out, t.group().x, op.columns);
    const Held weights = load(t, op.weight, 1);
    Held addends = load(t, op.bias, 0);
    const float scale = op.out_scale != nullptr ? float{*op.out_scale} : 1.0F;
    t.wait_for_previous();
    const Held values = load(t, x, 0);
    if (op.accumulate) for_each_held(t, [&](int i, int column) { addends[i] += out[column]; });

    float center = 0;
    if (op.kind == NormOp::Kind::Layer)
      center = sum_row(t, 0, x, values, [](float value) { return value; }) / static_cast<float>(op.columns);
    const float squares =
        sum_row(t, 1, x, values, [=](float value) { return (value - center) * (value - center); });
    const float factor = inverse_rms<T>(squares, op.columns, op.epsilon);

    const auto result = [=](float value, float weight, float addend) {
      return T::fma((value - center) * factor, weight, addend) * scale;
    };
    for_each_held(t, [&](int i, int column) { out[column] = result(values[i], weights[i], addends[i]); });
    for_each_further(t, [&](int column) {
      const float addend =
          (op.bias != nullptr ? op.bias[column] : 0.0F) + (op.accumulate ? out[column] : 0.0F);
      out[column] = result(x[column], op.weight != nullptr ? op.weight[column] : 1.0F, addend);
    });
  }

 private:
  using Held = std::array<float, kHeld>;

  template <class Visit>
  TRIVET_DEVICE void for_each_held(const T& t, Visit visit) const {
#pragma unroll
    for (int i = 0; i < kHeld; ++i) {
      if (i * kThreads + t.id() < op.columns) visit(i, i * kThreads + t.id());
    }
  }

  template <class Visit>
  TRIVET_DEVICE void for_each_further(const T& t, Visit visit) const {
#pragma unroll 4
    for (int column = kHeld * kThreads + t.id(); column < op.columns; column += kThreads) visit(column);
  }

  /// A null array, and columns past the end, give `fallback`.
  TRIVET_DEVICE Held load(const T& t, const float* row, float fallback) const {
    Held held;
#pragma unroll
    for (int i = 0; i < kHeld; ++i) {
      const int column = i * kThreads + t.id();
      held[i] = row != nullptr && column < op.columns ? float{row[column]} : float{fallback};
    }
    return held;
  }

  /// The sum of term(x[column]) over the row, given to every thread. Each `pass` has local memory of its own.
  template <class Term>
  TRIVET_DEVICE float sum_row(const T& t, int pass, const float* x, const Held& values, Term term) const {
    float sum = 0;
    for_each_held(t, [&](int i, int /*column*/) { sum += term(values[i]); });
    for_each_further(t, [&](int column) { sum += term(x[column]); });
    sum = sum_lanes<T::kLanes>(t, sum);
    auto& parts = element<std::array<float, kSubGroups>>(t.local(), pass);
    if (t.id() % T::kLanes == 0) parts[t.id() / T::kLanes] = sum;
    t.local_barrier();
    float total = 0;
#pragma unroll
    for (const float part : parts) total += part;
    return total;
  }
};

template <Thread T>
void norm(Queue& queue, const NormOp& op) {
  T::launch(queue, Norm<T>{op}, {op.rows}, Norm<T>::kLocalBytes);
}

/// The grid is (rows, pieces of kColumns).
template <Thread T>
struct Pointwise {
  static constexpr int kThreads = 256;
  static constexpr int kPerThread = 4;
  static constexpr int kColumns = kThreads * kPerThread;

  PointwiseOp op;

  TRIVET_DEVICE void operator()(const T& t) const {
    // All loads come first, so that they overlap.
    const Floats4 x = load(t, op.x, op.x_stride);
    const Floats4 times = op.times != nullptr ? load(t, op.times, op.times_stride) : Floats4{};
    const Floats4 earlier = op.accumulate ? load(t, op.out, op.out_stride) : Floats4{};
    float* out = op.out + op.row_start(t.group().x, op.out_stride);
#pragma unroll
    for (int i = 0; i < kPerThread; ++i) {
      float value = activate<T>(op.activation, op.input_scale * x[i]);
      if (op.times != nullptr) value *= UpClamp::of(op.activation).apply(times[i]);
      if (column_of(t, i) < op.columns) out[column_of(t, i)] = T::fma(op.scale, value, earlier[i]);
    }
  }

 private:
  static TRIVET_DEVICE int column_of(const T& t, int i) {
    return t.group().y * kColumns + i * kThreads + t.id();
  }

  TRIVET_DEVICE Floats4 load(const T& t, const float* array, int stride) const {
    const float* row = array + op.row_start(t.group().x, stride);
    Floats4 values;
#pragma unroll
    for (int i = 0; i < kPerThread; ++i)
      values[i] = column_of(t, i) < op.columns ? row[column_of(t, i)] : 0.0F;
    return values;
  }
};

template <Thread T>
void pointwise(Queue& queue, const PointwiseOp& op) {
  T::launch(queue, Pointwise<T>{op}, {op.rows, ceil_div(op.columns, Pointwise<T>::kColumns)}, 0);
}

}  // namespace trivet::kernels
