#include "ops/reference/rows.h"

#include <cmath>

#include "ops/reference/rounding.h"
#include "quant/decode.h"

namespace trivet::reference {

Row read_row(const float* rows, int index, int columns, const RmsNorm& norm) {
  Row row(columns);
  for (int i = 0; i < columns; ++i) row[i].value = rows[static_cast<size_t>(index) * columns + i];
  if (norm.weight == nullptr) return row;

  const double root_mean_square = std::sqrt(mean_square(row, norm.epsilon));
  for (int i = 0; i < columns; ++i) row[i].value *= norm.weight[i] / root_mean_square;
  return row;
}

Row read_row(const Matrix& matrix, int index) {
  std::vector<float> weights(matrix.columns);
  decode_weights(matrix.type, matrix.data + index * row_bytes(matrix.type, matrix.columns), weights);
  return read_row(weights.data(), 0, matrix.columns);
}

Estimate dot(const Row& a, const Row& b) {
  Estimate sum;
  for (size_t i = 0; i < a.size(); ++i) {
    sum.value += a[i].value * b[i].value;
    sum.variance += a[i].value * a[i].value * b[i].variance + b[i].value * b[i].value * a[i].variance;
  }
  return sum;
}

double mean_square(const Row& row, double epsilon) {
  return dot(row, row).value / static_cast<double>(row.size()) + epsilon;
}

void append(Row& rows, const Row& row) { rows.insert(rows.end(), row.begin(), row.end()); }

std::vector<Estimate> embed(const EmbedOp& op) {
  std::vector<Estimate> out;
  for (int token = 0; token < op.tokens; ++token) {
    const int index = op.ids[token] - op.first_id;
    const bool is_held = index >= 0 && index < op.table.rows;
    const Row row = is_held ? read_row(op.table, index) : read_row(op.out, token, op.table.columns);
    const double variance = is_held ? f32_variance(largest_magnitude(row)) : 0;
    for (const Estimate& x : row) out.push_back({x.value, variance});
  }
  return out;
}

std::vector<Estimate> gather(const GatherOp& op) {
  std::vector<Estimate> out;
  for (int i = 0; i < op.rows; ++i) append(out, read_row(op.in, op.indices[i], op.columns));
  return out;
}

}  // namespace trivet::reference
