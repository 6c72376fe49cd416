#include "ops/reference/experts.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ops/reference/functions.h"
#include "ops/reference/project.h"
#include "ops/reference/rounding.h"

namespace trivet::reference {
namespace {

/// A score's relative error is at most its own logit's error plus that of the softmax's other terms.
Estimate with_error_of(double score, const Estimate& logit) {
  return {score, score * score * (2 * logit.variance + f32_variance(4 + std::abs(logit.value)))};
}

Row scores_of(const Row& logits, Routing::Score kind) {
  Row scores = softmax(logits);
  for (size_t i = 0; i < logits.size(); ++i) {
    if (kind == Routing::Score::SqrtSoftplus) scores[i].value = std::sqrt(softplus(logits[i].value));
    if (kind == Routing::Score::Sigmoid) scores[i].value = sigmoid(logits[i].value);
    scores[i] = with_error_of(scores[i].value, logits[i]);
  }
  return scores;
}

/// W x + b for each input, with the matrix of the bank's expert number `index`.
std::vector<Row> apply(const ExpertMatrices& matrices, ptrdiff_t index, const std::vector<Row>& inputs) {
  Matrix matrix = matrices.first;
  matrix.data += index * matrices.row_step() * row_bytes(matrix.type, matrix.columns);
  const std::vector<Estimate> products = multiply(matrix, inputs);
  std::vector<Row> rows(inputs.size());
  for (ptrdiff_t i = 0; i < std::ssize(products); ++i) {
    const double bias = matrices.bias != nullptr ? matrices.bias[index * matrix.rows + i % matrix.rows] : 0;
    rows[i / matrix.rows].push_back({products[i].value + bias, products[i].variance + f32_variance(bias)});
  }
  return rows;
}

struct Assignment {
  int token;
  double weight;
};

void add_expert(const MixExpertsOp& op, const ExpertBank& bank, int index,
                const std::vector<Assignment>& assigned, std::vector<Estimate>& out) {
  if (assigned.empty()) return;
  std::vector<Row> inputs(assigned.size());
  for (size_t i = 0; i < assigned.size(); ++i) inputs[i] = read_row(op.x, assigned[i].token, op.width);
  std::vector<Row> hidden = apply(bank.gate, index, inputs);
  const std::vector<Row> ups = bank.is_gated() ? apply(bank.up, index, inputs) : std::vector<Row>();
  for (size_t i = 0; i < assigned.size(); ++i) {
    for (int j = 0; j < bank.hidden(); ++j) {
      hidden[i][j] = bank.is_gated() ? activate(op.activation, hidden[i][j], ups[i][j])
                                     : activate(op.activation, hidden[i][j]);
    }
  }
  const std::vector<Row> results = apply(bank.down, index, hidden);
  for (size_t i = 0; i < assigned.size(); ++i) {
    const double weight = assigned[i].weight;
    for (int j = 0; j < op.width; ++j) {
      Estimate& sum = out[static_cast<size_t>(assigned[i].token) * op.width + j];
      sum.value += weight * results[i][j].value;
      sum.variance += weight * weight * results[i][j].variance + f32_variance(sum.value);
    }
  }
}

}  // namespace

TokenRoute::TokenRoute(const RouteOp& op, int token)
    : op_(op), normalized_(read_row(op.x, token, op.width, op.norm)), router_input_(normalized_) {
  if (op.router_norm_weight != nullptr)
    router_input_ = read_row(op.x, token, op.width, {op.router_norm_weight, op.norm.epsilon});
  for (ptrdiff_t i = 0; i < op.experts; ++i)
    rank_keys_.push_back(
        logit(op.router + i * op.width, op.logit_scale, op.bias != nullptr ? op.bias[i] : 0));
  for (Estimate& x : normalized_) x.variance = f32_variance(2 * x.value);
  scores_ = scores_of(rank_keys_, op.routing.score);
  for (int i = 0; op.choice_bias != nullptr && i < op.experts; ++i)
    rank_keys_[i] = {scores_[i].value + op.choice_bias[i],
                     scores_[i].variance + f32_variance(op.choice_bias[i])};

  if (op.table != nullptr) {
    const float* row = op.table + ptrdiff_t{op.token_ids[token]} * op.chosen;
    for (int i = 0; i < op.chosen; ++i) experts_.push_back(static_cast<int>(row[i]));
    return;
  }
  experts_.resize(op.experts);
  std::iota(experts_.begin(), experts_.end(), 0);
  std::ranges::stable_sort(experts_, std::greater(), [&](int i) { return rank_keys_[i].value; });
  experts_.resize(op.chosen);
}

bool TokenRoute::allows(int place, int expert) const {
  if (expert == experts_[place]) return true;
  if (op_.table != nullptr || expert < 0 || expert >= op_.experts) return false;
  const Estimate gap = rank_keys_[experts_[place]].plus(rank_keys_[expert].times(-1));
  return gap.value != 0 && std::abs(gap.value) <= gap.tolerance();
}

Row TokenRoute::weights(std::span<const int> experts) const {
  double total = Routing::kLeastSum;
  for (const int expert : experts) total += scores_[expert].value;
  const double factor = op_.routing.scale / (op_.routing.normalizes ? total : 1);
  Row weights;
  for (const int expert : experts) {
    const double own_scale = op_.expert_scales != nullptr ? op_.expert_scales[expert] : 1;
    weights.push_back(scores_[expert].times(factor * own_scale));
  }
  return weights;
}

Estimate TokenRoute::shared_weight() const {
  const Estimate gate = logit(op_.shared_gate, 1, 0);
  return with_error_of(sigmoid(gate.value), gate);
}

Estimate TokenRoute::logit(const float* row, double scale, double bias) const {
  Estimate sum{bias};
  double magnitude = std::abs(bias);
  for (int i = 0; i < op_.width; ++i) {
    sum.value += scale * row[i] * router_input_[i].value;
    magnitude += std::abs(scale * row[i] * router_input_[i].value);
  }
  return {sum.value, f32_variance(magnitude)};
}

std::vector<Estimate> mix_experts(const MixExpertsOp& op) {
  std::vector<Estimate> out(static_cast<size_t>(op.tokens) * op.width);
  for (size_t i = 0; op.accumulate && i < out.size(); ++i) out[i] = {op.out[i], f32_variance(op.out[i])};
  for (int index = 0; index < op.routed.count; ++index) {
    std::vector<Assignment> assigned;
    for (int i = 0; i < op.tokens * op.chosen; ++i) {
      if (op.choices[i].expert == op.routed.first + index)
        assigned.push_back({i / op.chosen, op.choices[i].weight});
    }
    add_expert(op, op.routed, index, assigned, out);
  }
  std::vector<Assignment> everyone;
  for (int token = 0; op.shared.count > 0 && token < op.tokens; ++token)
    everyone.push_back({token, op.shared_weights != nullptr ? op.shared_weights[token] : 1});
  add_expert(op, op.shared, 0, everyone, out);
  return out;
}

}  // namespace trivet::reference
