#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include "backends/cpu/kernels/expert/kernels.h"
#include "backends/cpu/kernels/rms_norm.h"
#include "backends/cpu/kernels/scalars.h"
#include "backends/cpu/kernels/tiles.h"

namespace trivet::cpu {
namespace {

/// A thread scores a block of this many experts by this many tokens at a time.
constexpr int kRouterBlock = 16;

template <int kTokens>
std::array<float, kTokens> dot_with_tokens(const float* row, const float* x, int width) {
  std::array<Floats, kTokens> sums{};
  for (int i = 0; i < width; i += kLanes) {
    const Floats weights = load_up_to(width - i, row + i);
#pragma GCC unroll 4
    for (ptrdiff_t token = 0; token < kTokens; ++token)
      sums[token] = multiply_add(weights, load_up_to(width - i, x + token * width + i), sums[token]);
  }
  std::array<float, kTokens> dots{};
  std::ranges::transform(sums, dots.begin(), sum_of_lanes);
  return dots;
}

/// The op's scratch holds the logits, and then the router's input if that is not the experts'.
float* router_input(const RouteOp& op) {
  if (op.router_norm_weight == nullptr) return op.normalized;
  return reinterpret_cast<float*>(op.scratch) + ptrdiff_t{op.tokens} * op.experts;
}

void store_normalized(const float* x, int width, const RmsNorm& norm, float* out) {
  const NormalizedRow row(x, width, norm);
  for (int i = 0; i < width; i += kLanes) {
    std::array<float, kLanes> values{};
    row.read(i, kLanes, values.data());
    store_up_to(width - i, load<Floats>(values.data()), out + i);
  }
}

void normalize_token(const RouteOp& op, ptrdiff_t token) {
  const float* x = op.x + token * op.width;
  float* for_router = router_input(op) + token * op.width;
  store_normalized(x, op.width, op.norm, op.normalized + token * op.width);
  if (op.router_norm_weight != nullptr)
    store_normalized(x, op.width, {op.router_norm_weight, op.norm.epsilon}, for_router);
  if (op.shared_gate != nullptr)
    op.shared_weights[token] = sigmoid(dot_with_tokens<1>(op.shared_gate, for_router, op.width)[0]);
}

void score_block(const RouteOp& op, int first_expert, int first_token, float* logits) {
  for (ptrdiff_t expert = first_expert; expert < std::min(first_expert + kRouterBlock, op.experts);
       ++expert) {
    const float bias = op.bias != nullptr ? op.bias[expert] : 0;
    const auto score_tokens = [&]<int kTokens>(ptrdiff_t token) {
      const auto dots = dot_with_tokens<kTokens>(op.router + expert * op.width,
                                                 router_input(op) + token * op.width, op.width);
      for (int i = 0; i < kTokens; ++i)
        logits[(token + i) * op.experts + expert] = dots[i] * op.logit_scale + bias;
    };
    in_tiles<4>(std::min(first_token + kRouterBlock, op.tokens), score_tokens, first_token);
  }
}

using PerExpert = std::array<float, kMaxExperts>;

PerExpert scores_of(std::span<const float> logits, Routing::Score score) {
  PerExpert scores{};
  if (score == Routing::Score::SqrtSoftplus) {
    std::ranges::transform(logits, scores.begin(), [](float logit) { return std::sqrt(softplus(logit)); });
    return scores;
  }
  if (score == Routing::Score::Sigmoid) {
    std::ranges::transform(logits, scores.begin(), [](float logit) { return sigmoid(logit); });
    return scores;
  }
  const float largest = std::ranges::max(logits);
  std::ranges::transform(logits, scores.begin(), [&](float logit) { return std::exp(logit - largest); });
  const float total = std::accumulate(scores.begin(), scores.end(), 0.0F);
  for (float& value : scores) value /= total;
  return scores;
}

void choose_best(const RouteOp& op, std::span<const float> logits, const PerExpert& scores,
                 std::span<ExpertChoice> choices) {
  std::array<ExpertChoice, kMaxExperts> ranked{};
  for (int expert = 0; expert < op.experts; ++expert) {
    // Without a bias, rank by logit: the order is the same, and scores can round to equal values.
    const float key = op.choice_bias != nullptr ? scores[expert] + op.choice_bias[expert] : logits[expert];
    ranked[expert] = {expert, std::isnan(key) ? INFINITY : key};
  }
  std::ranges::partial_sort_copy(
      std::span(ranked).first(op.experts), choices, [](const ExpertChoice& a, const ExpertChoice& b) {
        return a.weight > b.weight || (a.weight == b.weight && a.expert < b.expert);
      });
  for (ExpertChoice& choice : choices) choice.weight = scores[choice.expert];
}

void look_up(const RouteOp& op, ptrdiff_t token, const PerExpert& scores, std::span<ExpertChoice> choices) {
  const float* entry =
      op.table + ptrdiff_t{std::clamp(op.token_ids[token], 0, op.vocabulary - 1)} * op.chosen;
  for (ExpertChoice& choice : choices) {
    const bool is_expert = *entry >= 0 && *entry < static_cast<float>(op.experts);
    const int expert = is_expert ? static_cast<int>(*entry) : 0;
    choice = {expert, is_expert ? scores[expert] : NAN};
    ++entry;
  }
}

void choose(const RouteOp& op, ptrdiff_t token, const float* all_logits) {
  const std::span logits(all_logits + token * op.experts, op.experts);
  const std::span choices(op.choices + token * op.chosen, op.chosen);
  const PerExpert scores = scores_of(logits, op.routing.score);
  if (op.table != nullptr) {
    look_up(op, token, scores, choices);
  } else {
    choose_best(op, logits, scores, choices);
  }
  float total = Routing::kLeastSum;
  for (const ExpertChoice& choice : choices) total += choice.weight;
  for (ExpertChoice& choice : choices) {
    choice.weight *= op.routing.scale / (op.routing.normalizes ? total : 1);
    if (op.expert_scales != nullptr) choice.weight *= op.expert_scales[choice.expert];
  }
}

}  // namespace

void route(const RouteOp& op, ThreadPool& pool) {
  auto* logits = reinterpret_cast<float*>(op.scratch);
  const int across = ceil_div(op.experts, kRouterBlock);
  pool.parallel_for(op.tokens, [&](int token) { normalize_token(op, token); });
  pool.parallel_for(
      across * ceil_div(op.tokens, kRouterBlock),
      [&](int block) {
        score_block(op, block % across * kRouterBlock, block / across * kRouterBlock, logits);
      },
      ThreadPool::Schedule::Guided);
  pool.parallel_for(op.tokens, [&](int token) { choose(op, token, logits); });
}

}  // namespace trivet::cpu
