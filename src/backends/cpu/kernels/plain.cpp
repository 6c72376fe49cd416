// The kernels of ops/plain.h.
#include <algorithm>
#include <cmath>

#include "backends/cpu/kernels.h"
#include "backends/cpu/kernels/activation.h"
#include "base/arithmetic.h"

namespace trivet::cpu {
namespace {

/// The sum of term(vector) over a row.
template <class Term>
float sum_over_row(const float* x, int columns, const Term& term) {
  // Summing in runs keeps the rounding error of a long row small.
  constexpr int kRun = 32 * kLanes;
  Floats total{};
  for (int first = 0; first < columns; first += kRun) {
    Floats run{};
    for (int i = first; i < std::min(first + kRun, columns); i += kLanes) {
      Floats terms = term(load_up_to(columns - i, x + i));
      for (int lane = columns - i; lane < kLanes; ++lane) terms[lane] = 0;
      run += terms;
    }
    total += run;
  }
  return sum_of_lanes(total);
}

void normalize_row(const NormOp& op, ptrdiff_t row) {
  const float* x = op.x + row * op.columns;
  float* out = op.out + row * op.columns;
  const auto mean = [&](const auto& term) {
    return sum_over_row(x, op.columns, term) / static_cast<float>(op.columns);
  };
  const float center = op.kind == NormOp::Kind::Layer ? mean([](Floats values) { return values; }) : 0;
  const float variance = mean([=](Floats values) { return (values - center) * (values - center); });
  const float factor = 1 / std::sqrt(variance + op.epsilon);
  for (int i = 0; i < op.columns; i += kLanes) {
    const int left = op.columns - i;
    Floats values = (load_up_to(left, x + i) - center) * factor;
    if (op.weight != nullptr) values *= load_up_to(left, op.weight + i);
    if (op.bias != nullptr) values += load_up_to(left, op.bias + i);
    if (op.accumulate) values += load_up_to(left, out + i);
    if (op.out_scale != nullptr) values *= *op.out_scale;
    store_up_to(left, values, out + i);
  }
}

void apply_pointwise(const PointwiseOp& op, int row, int first, int end) {
  for (int i = first; i < end; i += kLanes) {
    const auto at = [&](const float* array, int stride) {
      return load_up_to(end - i, array + op.row_start(row, stride) + i);
    };
    const Floats x = at(op.x, op.x_stride) * op.input_scale;
    Floats values = op.times != nullptr ? activate(op.activation, x, at(op.times, op.times_stride))
                                        : activate(op.activation, x);
    values *= op.scale;
    if (op.accumulate) values += at(op.out, op.out_stride);
    store_up_to(end - i, values, op.out + op.row_start(row, op.out_stride) + i);
  }
}

}  // namespace

void norm(const NormOp& op, ThreadPool& pool) {
  pool.parallel_for(
      op.rows, [&](int row) { normalize_row(op, row); }, ThreadPool::Schedule::Guided);
}

void pointwise(const PointwiseOp& op, ThreadPool& pool) {
  // A single row of logits is long enough to share among the threads.
  constexpr int kPiece = 8192;
  const int pieces = ceil_div(op.columns, kPiece);
  const auto work = [&](int item) {
    const int first = item % pieces * kPiece;
    apply_pointwise(op, item / pieces, first, std::min(first + kPiece, op.columns));
  };
  pool.parallel_for(op.rows * pieces, work, ThreadPool::Schedule::Guided);
}

}  // namespace trivet::cpu
