#include "ops/reference/hadamard.h"

#include <bit>
#include <cmath>

#include "ops/reference/rounding.h"

namespace trivet::reference {

std::vector<Estimate> hadamard(const HadamardOp& op) {
  const auto sign = [&](bool is_due, int column) {
    return is_due && op.signs != nullptr ? op.signs[column] : 1;
  };
  // One rounding for each level of a tree of additions: over a block, and for the norm over the row.
  const double sum_variance = f32_variance(1) * std::log2(2.0 * op.block);
  const double norm_variance = op.norm.weight != nullptr ? f32_variance(1) * std::log2(2.0 * op.columns) : 0;
  std::vector<Estimate> out;
  for (int index = 0; index < op.rows; ++index) {
    const Row row = read_row(op.x, index, op.columns, op.norm);
    for (int column = 0; column < op.columns; ++column) {
      const int first = column / op.block * op.block;
      double sum = 0;
      double squares = 0;
      for (int i = 0; i < op.block; ++i) {
        const double x = row[first + i].value * sign(!op.inverse, first + i);
        sum += std::popcount(static_cast<unsigned>(i & column)) % 2 == 0 ? x : -x;
        squares += x * x;
      }
      const double y = sum / std::sqrt(op.block) * sign(op.inverse, column);
      out.push_back({y, sum_variance * (squares / op.block + y * y) + norm_variance * y * y});
    }
  }
  return out;
}

}  // namespace trivet::reference
