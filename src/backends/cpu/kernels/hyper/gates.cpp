#include "backends/cpu/kernels/hyper/gates.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "backends/cpu/kernels/scalars.h"

namespace trivet::cpu {
namespace {

void divide_rows(float* comb, int n, float epsilon) {
  for (float* row = comb; row < comb + n * n; row += n) {
    const float inverse = 1 / std::accumulate(row, row + n, epsilon);
    for (int j = 0; j < n; ++j) row[j] *= inverse;
  }
}

void divide_columns(float* comb, int n, float epsilon) {
  for (int j = 0; j < n; ++j) {
    float sum = epsilon;
    for (int i = 0; i < n; ++i) sum += comb[i * n + j];
    for (int i = 0; i < n; ++i) comb[i * n + j] /= sum;
  }
}

/// Sinkhorn normalization, which turns the logits into the matrix comb in place.
void balance(float* comb, int n, const HyperGates& gates) {
  for (float* row = comb; row < comb + n * n; row += n) {
    const float largest = *std::max_element(row, row + n);
    std::transform(row, row + n, row, [largest](float z) { return std::exp(z - largest); });
  }
  divide_rows(comb, n, 0);
  std::for_each_n(comb, n * n, [&](float& value) { value += gates.sinkhorn_epsilon; });
  for (int iteration = 0; iteration < std::max(gates.iterations, 1); ++iteration) {
    if (iteration > 0) divide_rows(comb, n, gates.sinkhorn_epsilon);
    divide_columns(comb, n, gates.sinkhorn_epsilon);
  }
}

}  // namespace

void hyper_gates(const HyperGates& gates, int count, int token, const float* mixes, float* pre) {
  const auto logit = [&](int kind, int k) { return gates.scale[kind] * mixes[k] + gates.base[k]; };
  for (int i = 0; i < count; ++i) pre[i] = sigmoid(logit(0, i)) + gates.pre_epsilon;
  if (gates.post == nullptr) return;

  float* post = gates.post + int64_t{token} * count;
  float* comb = gates.comb + int64_t{token} * count * count;
  for (int j = 0; j < count; ++j) post[j] = gates.post_factor * sigmoid(logit(1, count + j));
  for (int k = 0; k < count * count; ++k) comb[k] = logit(2, 2 * count + k);
  balance(comb, count, gates);
}

}  // namespace trivet::cpu
