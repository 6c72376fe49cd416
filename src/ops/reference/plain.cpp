#include "ops/reference/plain.h"

#include <cmath>

#include "ops/reference/functions.h"
#include "ops/reference/rounding.h"

namespace trivet::reference {
namespace {

/// x + term, added in f32.
Estimate plus_in_f32(const Estimate& x, double term) {
  return {x.value + term, x.variance + f32_variance(std::abs(x.value) + std::abs(term))};
}

double mean_of(const Row& row) {
  double sum = 0;
  for (const Estimate& x : row) sum += x.value;
  return sum / static_cast<double>(row.size());
}

}  // namespace

std::vector<Estimate> norm(const NormOp& op) {
  // The relative variance of a sum over a row: one rounding for each level of a tree of additions.
  const double sum_variance = f32_variance(1) * std::log2(2.0 * op.columns);
  std::vector<Estimate> out;
  for (int index = 0; index < op.rows; ++index) {
    Row row = read_row(op.x, index, op.columns);
    if (op.kind == NormOp::Kind::Layer) {
      const Estimate center{mean_of(row), sum_variance * mean_square(row, 0)};
      for (Estimate& x : row) x = x.plus(center.times(-1));
    }
    const double factor = 1 / std::sqrt(mean_square(row, op.epsilon));
    for (int column = 0; column < op.columns; ++column) {
      Estimate y = row[column].times(factor * (op.weight != nullptr ? op.weight[column] : 1));
      y.variance += y.value * y.value * sum_variance;
      if (op.bias != nullptr) y = plus_in_f32(y, op.bias[column]);
      if (op.accumulate) y = plus_in_f32(y, op.out[out.size()]);
      out.push_back(op.out_scale != nullptr ? stored_as(TensorType::F32, y.times(*op.out_scale)) : y);
    }
  }
  return out;
}

std::vector<Estimate> pointwise(const PointwiseOp& op) {
  std::vector<Estimate> out;
  for (int row = 0; row < op.rows; ++row) {
    for (int column = 0; column < op.columns; ++column) {
      const auto at = [&](const float* array, int stride) {
        return array[op.row_start(row, stride) + column];
      };
      const Estimate x{op.input_scale * at(op.x, op.x_stride)};  // rounded to f32, as on a device
      Estimate y = op.times != nullptr ? activate(op.activation, x, {at(op.times, op.times_stride)})
                                       : activate(op.activation, x);
      y = stored_as(TensorType::F32, y.times(op.scale));
      out.push_back(op.accumulate ? plus_in_f32(y, at(op.out, op.out_stride)) : y);
    }
  }
  return out;
}

}  // namespace trivet::reference
