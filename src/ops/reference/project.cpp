#include "ops/reference/project.h"

#include <algorithm>
#include <utility>

#include "ops/reference/functions.h"
#include "ops/reference/rounding.h"

namespace trivet::reference {
namespace {

/// The most values that may share the scale of 8-bit activations.
constexpr size_t kCoarsestBlock = 256;

std::vector<Estimate> multiply(const Matrix& weights, const float* x, int tokens, const RmsNorm& norm) {
  std::vector<Row> inputs(tokens);
  for (int token = 0; token < tokens; ++token) inputs[token] = read_row(x, token, weights.columns, norm);
  return reference::multiply(weights, std::move(inputs));
}

void add(Estimate& sum, double term) {
  sum.value += term;
  sum.variance += f32_variance(term);
}

}  // namespace

std::vector<Estimate> multiply(const Matrix& weights, std::vector<Row> inputs) {
  // Sums in f32 add an error a thousand times smaller than these roundings.
  for (Row& input : inputs) {
    round_to_11_bits(input);
    if (type_info(weights.type).block_weights > 1) round_to_8_bits(input, kCoarsestBlock);
  }
  std::vector<Estimate> out(inputs.size() * weights.rows);
  for (int index = 0; index < weights.rows; ++index) {
    Row row = read_row(weights, index);
    // A small weight may be the difference of two large terms, so every weight gets the row's largest error.
    const double variance = variance_at_11_bits(row);
    for (Estimate& weight : row) weight.variance = variance;
    for (size_t token = 0; token < inputs.size(); ++token) {
      out[token * weights.rows + index] = dot(row, inputs[token]);
    }
  }
  return out;
}

std::vector<Estimate> project(const ProjectOp& op, int index) {
  const Projection& projection = op.projections[index];
  const size_t rows = projection.weights.rows;
  std::vector<Estimate> out = multiply(projection.weights, op.x, op.tokens, op.norm);
  for (size_t i = 0; i < out.size(); ++i) {
    if (projection.bias != nullptr) add(out[i], projection.bias[i % rows]);
    if (op.accumulate) add(out[i], projection.out[i / rows * projection.out_stride + i % rows]);
  }
  return out;
}

std::vector<Estimate> gated_project(const GatedProjectOp& op) {
  std::vector<Estimate> out = multiply(op.gate, op.x, op.tokens, op.norm);
  const std::vector<Estimate> up = multiply(op.up, op.x, op.tokens, op.norm);
  for (size_t i = 0; i < out.size(); ++i) out[i] = activate(op.activation, out[i], up[i]);
  return out;
}

std::vector<Estimate> head_project(const HeadProjectOp& op) {
  const int rows = op.rows();
  std::vector<Estimate> out(static_cast<size_t>(op.tokens) * op.weights.rows);
  Matrix own{op.weights.data, op.weights.type, rows, op.weights.columns};
  for (int head = 0; head < op.heads; ++head, own.data += rows * row_bytes(own.type, own.columns)) {
    std::vector<Row> inputs(op.tokens);
    for (int token = 0; token < op.tokens; ++token)
      inputs[token] = read_row(op.x, token * op.heads + head, own.columns);
    const std::vector<Estimate> products = reference::multiply(own, std::move(inputs));
    for (ptrdiff_t token = 0; token < op.tokens; ++token)
      std::copy_n(&products[token * rows], rows, &out[(token * op.heads + head) * rows]);
  }
  return out;
}

}  // namespace trivet::reference
