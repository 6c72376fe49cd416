#include "ops/reference/hyper.h"

#include <algorithm>
#include <cmath>

#include "ops/reference/functions.h"
#include "ops/reference/rounding.h"

namespace trivet::reference {
namespace {

Row typed_row(const void* rows, TensorType type, int index, int columns) {
  return read_row({static_cast<const std::byte*>(rows), type, index + 1, columns}, index);
}

/// A dot product with the error of adding in f32. Partial sums of random terms are about as large as the
/// terms' L2 norm.
Estimate f32_dot(const Row& a, const Row& b) {
  Estimate sum = dot(a, b);
  double term_variance = 0;
  for (size_t i = 0; i < a.size(); ++i) term_variance += f32_variance(a[i].value * b[i].value);
  sum.variance += (term_variance + f32_variance(sum.value)) * std::log2(2 * static_cast<double>(a.size()));
  return sum;
}

Estimate sigmoid_gate(Estimate z, double factor, double epsilon) {
  const double opening = sigmoid(z.value);
  const double slope = factor * opening * (1 - opening);
  const double value = factor * opening + epsilon;
  return {value, slope * slope * z.variance + f32_variance(value) + 1e-70};
}

Row sinkhorn(const Row& logits, int n, const HyperGates& gates) {
  std::vector<double> comb;
  for (int i = 0; i < n * n; ++i) {
    double sum = 0;
    for (int j = 0; j < n; ++j) sum += std::exp(logits[i / n * n + j].value - logits[i].value);
    comb.push_back(1 / sum + gates.sinkhorn_epsilon);
  }
  const int steps = 2 * std::max(gates.iterations, 1) - 1;
  for (int step = 0; step < steps; ++step) {
    const auto line_of = [&](int i) { return step % 2 == 0 ? i % n : i / n; };
    std::vector<double> sums(n, gates.sinkhorn_epsilon);
    for (int i = 0; i < n * n; ++i) sums[line_of(i)] += comb[i];
    for (int i = 0; i < n * n; ++i) comb[i] /= sums[line_of(i)];
  }
  // An error in a logit is a relative error in its own value, and in the scales of a row and a column.
  const double relative =
      3 * std::ranges::max(logits, {}, &Estimate::variance).variance + steps * f32_variance(1);
  Row result;
  for (const double value : comb) result.push_back({value, value * value * relative + 1e-70});
  return result;
}

/// Adds one token's gates to `results`, and returns its pre.
Row add_gates(const HyperGates& gates, int n, const Row& mixes, HyperResults& results) {
  Row pre;
  Row logits;
  for (int k = 0; k < static_cast<int>(mixes.size()); ++k) {
    const double scale = gates.scale[std::min(k / n, 2)];
    const double term = scale * mixes[k].value;
    const Estimate z{term + gates.base[k], scale * scale * mixes[k].variance +
                                               f32_variance(std::abs(term) + std::abs(gates.base[k]))};
    if (k < n) pre.push_back(sigmoid_gate(z, 1, gates.pre_epsilon));
    if (k / n == 1) results.post.push_back(sigmoid_gate(z, gates.post_factor, 0));
    if (k >= 2 * n) logits.push_back(z);
  }
  append(results.pre, pre);
  if (!logits.empty()) append(results.comb, sinkhorn(logits, n, gates));
  return pre;
}

/// One column of a token's streams.
Row column_of(const Row& streams, const HyperShape& shape, int column) {
  Row values(shape.count);
  for (int i = 0; i < shape.count; ++i) values[i] = streams[i * shape.width + column];
  return values;
}

Estimate slab_total(const float* first, int parts, int stride) {
  Row terms(parts);
  for (int part = 0; part < parts; ++part) terms[part].value = first[static_cast<size_t>(part) * stride];
  return f32_dot(terms, Row(parts, {.value = 1}));
}

/// The weights with the rounding that the op allows, or none.
std::vector<Row> mix_weights(const HyperPreOp& op) {
  std::vector<Row> rows;
  for (int k = 0; op.weights != nullptr && k < op.mixes(); ++k) {
    rows.push_back(read_row(op.weights, k, op.shape.count * op.shape.width));
    if (op.shape.type != TensorType::BF16) continue;
    for (Estimate& weight : rows.back()) weight.variance = weight.value * weight.value * 0x1p-32 / 12;
  }
  return rows;
}

Row mixes_of(const HyperPreOp& op, const std::vector<Row>& weights, const Row& streams, int token) {
  const auto& [parts, products, squares] = op.sums;
  const int count = op.mixes();
  const Estimate total =
      weights.empty() ? slab_total(squares + token, parts, op.shape.tokens) : f32_dot(streams, streams);
  const double mean = total.value / static_cast<double>(streams.size()) + op.rms_epsilon;
  Row mixes;
  for (int k = 0; k < count; ++k) {
    const Estimate sum = weights.empty()
                             ? slab_total(products + token * count + k, parts, op.shape.tokens * count)
                             : f32_dot(weights[k], streams);
    mixes.push_back({sum.value / std::sqrt(mean), (sum.variance + f32_variance(sum.value)) / mean});
  }
  return mixes;
}

void apply_norm(const HyperNorm& norm, Row& values) {
  const int width = static_cast<int>(values.size());
  const Row weight = typed_row(norm.weight, norm.type, 0, width);
  const double mean = mean_square(values, norm.epsilon);
  // The values of a token share the errors of its gates, so those do not average out of the mean.
  double relative = 4 * f32_variance(1);
  for (const Estimate& x : values) relative += x.variance / width / mean;
  for (int i = 0; i < width; ++i) {
    const double factor = weight[i].value / std::sqrt(mean);
    const double value = values[i].value * factor;
    values[i] = {value, values[i].variance * factor * factor + value * value * relative};
  }
}

}  // namespace

HyperResults hyper_gates(const HyperGatesOp& op) {
  HyperResults results;
  for (int token = 0; token < op.tokens; ++token) {
    add_gates(op.gates, op.count, read_row(op.mixes, token, hyper_mix_count(op.count)), results);
  }
  return results;
}

Row hyper_post(const HyperPostOp& op) {
  const auto& [tokens, n, width, type] = op.shape;
  Row out(static_cast<size_t>(tokens) * n * width);
  for (int token = 0; token < tokens; ++token) {
    const Row streams = typed_row(op.streams, type, token, n * width);
    const Row x = typed_row(op.update.x, type, token, width);
    std::vector<Row> gates(n);
    for (int j = 0; j < n; ++j) {
      for (int i = 0; i < n; ++i) gates[j].push_back({op.update.comb[(token * n + i) * n + j]});
      gates[j].push_back({op.update.post[token * n + j]});
    }
    for (int column = 0; column < width; ++column) {
      Row terms = column_of(streams, op.shape, column);
      terms.push_back(x[column]);
      for (int j = 0; j < n; ++j) {
        out[(static_cast<size_t>(token) * n + j) * width + column] =
            stored_as(type, f32_dot(gates[j], terms));
      }
    }
  }
  return out;
}

HyperTotals hyper_product(const HyperProductOp& op) {
  HyperTotals totals;
  for (int token = 0; token < op.tokens; ++token) {
    const Row x = typed_row(op.x, op.type, token, op.columns);
    totals.squares.push_back(f32_dot(x, x));
    for (int k = 0; k < op.mixes; ++k)
      totals.products.push_back(f32_dot(read_row(op.weights, k, op.columns), x));
  }
  return totals;
}

HyperResults hyper_pre(const HyperPreOp& op) {
  const auto& [tokens, n, width, type] = op.shape;
  const std::vector<Row> weights = mix_weights(op);
  HyperResults results;
  for (int token = 0; token < tokens; ++token) {
    const Row streams = typed_row(op.streams, type, token, n * width);
    const Row pre = add_gates(op.gates, n, mixes_of(op, weights, streams, token), results);
    Row out(width);
    for (int column = 0; column < width; ++column)
      out[column] = f32_dot(pre, column_of(streams, op.shape, column));
    if (op.norm.weight != nullptr) apply_norm(op.norm, out);
    for (const Estimate& x : out) results.out.push_back(stored_as(type, x));
  }
  return results;
}

}  // namespace trivet::reference
