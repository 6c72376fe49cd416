// From one token's logits to its experts and their weights.
#pragma once

#include "kernels/numbers.h"
#include "kernels/ranking.h"
#include "kernels/reduce.h"
#include "ops/experts.h"

namespace trivet::kernels {

template <Thread T>
TRIVET_DEVICE float sqrt_softplus(float x) {
  const float square = softplus<T>(x);
  return square < 1e-37F ? 0.0F : square * T::rsqrt(square);
}

/// Top-k by counting, on a whole work-group. Each expert counts the experts that beat it, first in its bucket
/// of 32, and then among the buckets' best. Rank keys are all different, so the ranks are too, whatever the
/// logits.
template <Thread T>
class Chooser {
  static constexpr int kBucket = 32;

  struct Local {
    std::array<RankKey, kMaxExperts> keys;
    std::array<RankKey, kMaxExperts / kBucket * kMaxChosenExperts> finalists;
    std::array<float, kMaxExperts> logits;
    std::array<ExpertChoice, kMaxChosenExperts> chosen;
  };

 public:
  static constexpr int kThreads = 256;
  static constexpr int kLocalBytes = sizeof(Local);

  /// `logits` ends with the shared expert's gate, if the op has one.
  static TRIVET_DEVICE void choose(const T& t, const RouteOp& op, int token, const float* logits) {
    Local& local = element<Local>(t.local(), 0);
    for (int i = t.id(); i < op.experts; i += kThreads) local.logits[i] = logits[i];
    if (t.id() == kThreads - 1 && op.shared_gate != nullptr)
      op.shared_weights[token] = sigmoid<T>(logits[op.experts]);
    t.barrier();
    const Scores scores(t, op, local);
    if (op.table != nullptr) {
      look_up(t, op, token, scores, local);
    } else {
      rank(t, op, scores, local);
    }
    t.barrier();
    if (t.id() >= op.chosen) return;
    float total = Routing::kLeastSum;
    for (int i = 0; i < op.chosen; ++i) total += local.chosen[i].weight;
    const ExpertChoice own = local.chosen[t.id()];
    const float factor = op.routing.normalizes ? op.routing.scale / total : op.routing.scale;
    const float own_scale = op.expert_scales != nullptr ? float{op.expert_scales[own.expert]} : 1.0F;
    op.choices[token * op.chosen + t.id()] = {own.expert, own.weight * factor * own_scale};
  }

 private:
  struct Scores {
    Routing::Score kind;
    float largest = -std::numeric_limits<float>::infinity();
    float total = 0;

    /// Each sub-group computes the softmax's maximum and total for itself, which saves a barrier.
    TRIVET_DEVICE Scores(const T& t, const RouteOp& op, const Local& local) : kind(op.routing.score) {
      if (kind != Routing::Score::Softmax) return;
      const int lane = t.id() % T::kLanes;
      for (int i = lane; i < op.experts; i += T::kLanes) largest = std::max(largest, local.logits[i]);
      largest = max_lanes<T::kLanes>(t, largest);
      for (int i = lane; i < op.experts; i += T::kLanes) total += power(local.logits[i]);
      total = sum_lanes<T::kLanes>(t, total);
    }

    TRIVET_DEVICE float power(float logit) const { return T::exp2((logit - largest) * kLog2E); }
    TRIVET_DEVICE float of(float logit) const {
      if (kind == Routing::Score::Softmax) return T::divide(power(logit), total);
      return kind == Routing::Score::Sigmoid ? sigmoid<T>(logit) : sqrt_softplus<T>(logit);
    }
  };

  static TRIVET_DEVICE void look_up(const T& t, const RouteOp& op, int token, const Scores& scores,
                                    Local& local) {
    if (t.id() >= op.chosen) return;
    // std::clamp gets a copy: choosing between references would move its bounds to scratch memory.
    const int id = std::clamp(int{op.token_ids[token]}, 0, op.vocabulary - 1);
    const float entry = row_at(op.table, id, op.chosen)[t.id()];
    const bool is_expert = entry >= 0 && entry < static_cast<float>(op.experts);
    const int expert = is_expert ? static_cast<int>(entry) : 0;
    local.chosen[t.id()] = {
        expert, is_expert ? scores.of(local.logits[expert]) : std::numeric_limits<float>::quiet_NaN()};
  }

  static TRIVET_DEVICE void rank(const T& t, const RouteOp& op, const Scores& scores, Local& local) {
    const int buckets = ceil_div(op.experts, kBucket);
    for (int i = t.id(); i < buckets * kBucket; i += kThreads) {
      if (i >= op.experts) {
        local.keys[i] = i;
        continue;
      }
      // Without a bias, rank by logit: the order is the same, and scores can round to equal values.
      const float logit = local.logits[i];
      local.keys[i] = rank_key(op.choice_bias != nullptr ? scores.of(logit) + op.choice_bias[i] : logit, i);
    }
    t.barrier();
    for (int i = t.id(); i < buckets * kBucket; i += kThreads) {
      const int place = rank_among(&local.keys[i / kBucket * kBucket], kBucket, local.keys[i]);
      if (place < op.chosen) local.finalists[i / kBucket * op.chosen + place] = local.keys[i];
    }
    t.barrier();
    for (int i = t.id(); i < buckets * op.chosen; i += kThreads) {
      const RankKey key = local.finalists[i];
      const int place = rank_among(local.finalists.data(), buckets * op.chosen, key);
      const int expert = id_of(key);
      if (place < op.chosen) local.chosen[place] = {expert, scores.of(local.logits[expert])};
    }
  }
};

}  // namespace trivet::kernels
