#include "generation/sampling/constrained_sampler.h"

#include <algorithm>
#include <cmath>

namespace trivet {
namespace {

/// The longest that the batch waits for one job's choice: less than a decode step of most models.
constexpr std::chrono::milliseconds kChoiceTimeout{2};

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

ConstrainedSampler::ConstrainedSampler(const Job& job)
    : sampler_(job.sampling, job.prompt.size(), job.tokenizer),
      filter_(job.filter.get()),
      top_logprobs_(job.top_logprobs),
      was_slow_(sampler_.looks_far_back(job.prompt.size())) {
  if (job.tokenizer == nullptr) return;
  suppressed_.assign(job.tokenizer->suppressed_tokens().begin(), job.tokenizer->suppressed_tokens().end());
  std::ranges::sort(suppressed_);
}

bool ConstrainedSampler::is_suppressed(Token token) const {
  return std::ranges::binary_search(suppressed_, token);
}

int ConstrainedSampler::top_logits_wanted() const {
  const bool may_need_any = sampler_.top_logits_needed() == kAllLogits && sampler_.can_use_top_logits();
  const int needed = std::max(sampler_.top_logits_needed(), top_logprobs_.value_or(0));
  if (filter_ != nullptr || !suppressed_.empty() || may_need_any || needed > SamplerSettings::kDefaultTopK)
    return TopCandidatesOp::kMaxCount;
  return needed <= 1 ? 1 : SamplerSettings::kDefaultTopK;
}

std::optional<Token> ConstrainedSampler::choose_among(std::span<const Candidate> candidates,
                                                      std::span<const Token> history) {
  const int needed = sampler_.top_logits_needed();
  shortlist_.clear();
  Candidate worst{};
  for (const Candidate candidate : candidates) {
    worst = candidate;
    if (!is_suppressed(candidate.id) && (filter_ == nullptr || filter_->allows(candidate.id)))
      shortlist_.push_back(candidate);
    if (needed != kAllLogits && std::ssize(shortlist_) == needed) break;
  }
  return sampler_.sample_among(shortlist_, worst, history);
}

Token ConstrainedSampler::choose_from_all(std::span<const float> logits, std::span<const Token> history) {
  if (filter_ == nullptr && suppressed_.empty()) return sampler_.sample({.logits = logits}, history);
  shortlist_.clear();
  const auto consider = [&](Token id) {
    if (id < std::ssize(logits) && !is_suppressed(id)) shortlist_.push_back({id, logits[id]});
  };
  if (filter_ != nullptr) {
    std::ranges::for_each(filter_->allowed(), consider);
  } else {
    for (Token id = 0; id < std::ssize(logits); ++id) consider(id);
  }
  if (shortlist_.empty())
    throw Error("no token of this model can continue the reply in the format that was asked for");
  return sampler_.sample({.candidates = shortlist_}, history);
}

Choice ConstrainedSampler::complete(std::optional<Token> token, const Prediction& prediction,
                                    std::span<const Token> history) {
  const std::span<const float> logits =
      token && !top_logprobs_ ? std::span<const float>() : prediction.all_logits();
  Choice choice{token ? *token : choose_from_all(logits, history)};
  if (filter_ != nullptr) filter_->accept(choice.token);
  was_slow_ = (filter_ != nullptr || sampler_.looks_far_back(history.size())) &&
              Clock::now() - started_ > kChoiceTimeout;
  if (top_logprobs_) add_logprobs(choice, logits, prediction.candidates, *top_logprobs_);
  return choice;
}

std::optional<Choice> ConstrainedSampler::choose(const Prediction& prediction, std::span<const Token> history,
                                                 std::optional<Token> forced) {
  started_ = Clock::now();
  if (forced && (filter_ == nullptr || filter_->allows(*forced))) {
    const bool was_slow = was_slow_;  // A forced token does not show how long sampling takes.
    Choice choice = complete(forced, prediction, history);
    was_slow_ = was_slow_ || was_slow;
    return choice;
  }
  const std::optional<Token> token = was_slow_ ? std::nullopt : choose_among(prediction.candidates, history);
  if (token || (filter_ == nullptr && !was_slow_)) return complete(token, prediction, history);
  start_thread(prediction, history);
  return std::nullopt;
}

Choice ConstrainedSampler::score(Token token, const Prediction& prediction) const {
  Choice choice{token};
  add_logprobs(choice, prediction.all_logits(), prediction.candidates, top_logprobs_.value_or(0));
  return choice;
}

void ConstrainedSampler::start_thread(const Prediction& prediction, std::span<const Token> history) {
  const std::span<const float> logits = prediction.all_logits();
  logits_.assign(logits.begin(), logits.end());
  candidates_.assign(prediction.candidates.begin(), prediction.candidates.end());
  pending_ = std::async(std::launch::async, [this, history] {
    const std::optional<Token> token = was_slow_ ? choose_among(candidates_, history) : std::nullopt;
    return complete(token, {.candidates = candidates_, .logits = logits_}, history);
  });
}

std::optional<Choice> ConstrainedSampler::collect(bool is_idle) {
  const Clock::time_point deadline = (is_idle ? Clock::now() : started_) + kChoiceTimeout;
  if (pending_.wait_until(deadline) != std::future_status::ready) return std::nullopt;
  return pending_.get();
}

}  // namespace trivet
