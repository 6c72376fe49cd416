#include "generation/chooser.h"

#include <algorithm>
#include <cmath>

namespace trivet {
namespace {

void add_logprobs(Choice& choice, std::span<const float> logits, std::span<const Candidate> best,
                  size_t count) {
  const float peak = best.front().logit;
  double total = 0;
  for (const float logit : logits) total += std::exp(logit - peak);
  const float offset = peak + static_cast<float>(std::log(total));
  choice.logprob = logits[choice.token] - offset;
  for (const auto [id, logit] : best.first(std::min(count, best.size())))
    choice.top_logprobs.push_back({id, logit - offset});
}

}  // namespace

int Chooser::candidates_wanted() const {
  const bool may_need_any = sampler_.candidates_needed() == kAllLogits && sampler_.can_use_candidates();
  const int needed = std::max(sampler_.candidates_needed(), top_logprobs_.value_or(0));
  if (filter_ != nullptr || may_need_any || needed > SamplerSettings{}.top_k)
    return TopCandidatesOp::kMaxCount;
  return needed <= 1 ? 1 : SamplerSettings{}.top_k;
}

std::optional<Token> Chooser::choose_among(std::span<const Candidate> candidates,
                                           std::span<const Token> history) {
  const int needed = sampler_.candidates_needed();
  shortlist_.clear();
  Candidate worst{};
  for (const Candidate candidate : candidates) {
    worst = candidate;
    if (filter_ == nullptr || filter_->allows(candidate.id)) shortlist_.push_back(candidate);
    if (needed != kAllLogits && std::ssize(shortlist_) == needed) break;
  }
  return sampler_.sample_among(shortlist_, worst, history);
}

Token Chooser::choose_from_all(std::span<const float> logits, std::span<const Token> history) {
  if (filter_ == nullptr) return sampler_.sample({.logits = logits}, history);
  shortlist_.clear();
  for (const Token id : filter_->allowed()) {
    if (id < std::ssize(logits)) shortlist_.push_back({id, logits[id]});
  }
  if (shortlist_.empty())
    throw Error("no token of this model can continue the reply in the format that was asked for");
  return sampler_.sample({.candidates = shortlist_}, history);
}

Choice Chooser::choose(const Prediction& prediction, std::span<const Token> history) {
  const std::optional<Token> token = choose_among(prediction.candidates, history);
  const std::span<const float> logits =
      token && !top_logprobs_ ? std::span<const float>() : prediction.all_logits();
  Choice choice{token ? *token : choose_from_all(logits, history)};
  if (filter_ != nullptr) filter_->accept(choice.token);
  if (top_logprobs_) add_logprobs(choice, logits, prediction.candidates, *top_logprobs_);
  return choice;
}

}  // namespace trivet
