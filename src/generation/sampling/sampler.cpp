#include "generation/sampling/sampler.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <string>
#include <utility>

#include "base/fail.h"

namespace trivet {
namespace {

bool is_better(Candidate a, Candidate b) { return a.logit > b.logit || (a.logit == b.logit && a.id < b.id); }

/// The candidate's probability at this temperature, as a multiple of the best one's.
double weight(Candidate candidate, Candidate best, float temperature = 1) {
  return std::exp((double{candidate.logit} - best.logit) / temperature);
}

double total_weight(std::span<const Candidate> candidates, Candidate best, float temperature = 1) {
  double total = 0;
  for (const Candidate candidate : candidates) total += weight(candidate, best, temperature);
  return total;
}

template <class T>
void recommend(const Metadata& metadata, const std::string& key, double low, double high, T& setting) {
  const auto entry = metadata.entries().find("general.sampling." + key);
  if (entry == metadata.entries().end()) return;
  double value = std::nan("");
  if (const auto* real = std::get_if<double>(&entry->second.value)) value = *real;
  if (const auto* whole = std::get_if<int64_t>(&entry->second.value)) value = static_cast<double>(*whole);
  if (value >= low && value <= high) setting = static_cast<T>(value);
}

/// One sum for each token, in ascending order of token.
std::vector<TokenBias> summed_biases(std::span<const TokenBias> biases, const Tokenizer* tokenizer) {
  std::map<Token, float> sums;
  for (const auto [token, bias] : biases) {
    if (tokenizer != nullptr && (token < 0 || token >= tokenizer->size()))
      fail("the logit bias names token {}, but this model's ids run from 0 to {}", token,
           tokenizer->size() - 1);
    sums[token] += std::min(bias, kMaxBias);
  }
  std::vector<TokenBias> summed;
  for (const auto& [token, sum] : sums) summed.push_back({token, sum});
  return summed;
}

}  // namespace

SamplerSettings SamplerSettings::recommended_by(const Metadata& metadata) {
  SamplerSettings settings;
  recommend(metadata, "penalty_last_n", -1, 1e9, settings.penalty_window);
  recommend(metadata, "penalty_repeat", 0.01, 100, settings.repeat_penalty);
  recommend(metadata, "top_k", 0, 1e9, settings.top_k);
  recommend(metadata, "top_p", 0, 1, settings.top_p);
  recommend(metadata, "min_p", 0, 1, settings.min_p);
  recommend(metadata, "temp", 0, 100, settings.temperature);
  return settings;
}

Sampler::Sampler(SamplerSettings settings, size_t prompt_size, const Tokenizer* tokenizer)
    : settings_(std::move(settings)),
      prompt_size_(prompt_size),
      dry_(settings_.dry, tokenizer),
      random_(settings_.seed) {
  settings_.logit_bias = summed_biases(settings_.logit_bias, tokenizer);
  raises_logits_ = settings_.repeat_penalty < 1 || settings_.presence_penalty < 0 ||
                   settings_.frequency_penalty < 0 || settings_.dry.multiplier < 0 ||
                   std::ranges::any_of(settings_.logit_bias, [](TokenBias one) { return one.bias > 0; });
}

bool Sampler::penalizes_window() const {
  return settings_.penalty_window != 0 &&
         (settings_.repeat_penalty != 1 || (subtracts() && !settings_.penalizes_reply));
}

bool Sampler::can_use_top_logits() const {
  return top_k() > 0 && top_k() <= TopCandidatesOp::kMaxCount && !raises_logits_;
}

bool Sampler::looks_far_back(size_t history_size) const {
  constexpr int kFar = 4096;
  const auto is_far = [](int window) { return window < 0 || window > kFar; };
  return history_size > kFar && ((settings_.dry.is_on() && is_far(settings_.dry.window)) ||
                                 (penalizes_window() && is_far(settings_.penalty_window)));
}

int Sampler::top_logits_needed() const {
  // A penalty can push down only as many tokens as its window holds.
  const int window = penalizes_window() ? settings_.penalty_window : 0;
  const bool is_unbounded = window < 0 || (subtracts() && settings_.penalizes_reply) ||
                            settings_.dry.is_on() || !settings_.logit_bias.empty();
  if (!can_use_top_logits() || is_unbounded || window > TopCandidatesOp::kMaxCount - top_k())
    return kAllLogits;
  return top_k() + window;
}

Token Sampler::sample(const Prediction& prediction, std::span<const Token> history) {
  candidates_.assign(prediction.candidates.begin(), prediction.candidates.end());
  for (Token id = 0; const float logit : prediction.logits) candidates_.push_back({id++, logit});
  penalize(history);
  keep_top_k();
  std::erase_if(candidates_, [](Candidate candidate) { return std::isinf(candidate.logit); });
  if (candidates_.empty()) fail("the logit bias bans every token that could come next; ban fewer");
  return draw();
}

std::optional<Token> Sampler::sample_among(std::span<const Candidate> shortlist, Candidate worst,
                                           std::span<const Token> history) {
  if (!can_use_top_logits() || std::ssize(shortlist) < top_k()) return std::nullopt;
  candidates_.assign(shortlist.begin(), shortlist.end());
  penalize(history);
  keep_top_k();
  if (is_better(worst, *std::ranges::max_element(candidates_, is_better))) return std::nullopt;
  return draw();
}

template <class Change>
void Sampler::change_used(std::span<const Token> tokens, const Change& change) {
  recent_.assign(tokens.begin(), tokens.end());
  std::ranges::sort(recent_);
  for (auto& [id, logit] : candidates_) {
    const auto [first, end] = std::equal_range(recent_.begin(), recent_.end(), id);
    if (first != end) change(logit, static_cast<float>(end - first));
  }
}

void Sampler::penalize(std::span<const Token> history) {
  add_biases(settings_.logit_bias, candidates_);
  const std::span<const Token> window =
      settings_.penalty_window < 0 ? history
                                   : history.last(std::min<size_t>(history.size(), settings_.penalty_window));
  if (const float factor = settings_.repeat_penalty; factor != 1)
    change_used(window, [&](float& logit, float) { logit = logit > 0 ? logit / factor : logit * factor; });
  if (subtracts()) {
    change_used(settings_.penalizes_reply ? history.subspan(prompt_size_) : window,
                [&](float& logit, float count) {
                  logit -= count * settings_.frequency_penalty + settings_.presence_penalty;
                });
  }
  add_biases(dry_.after(history), candidates_);
}

void Sampler::keep_top_k() {
  if (top_k() <= 0 || static_cast<size_t>(top_k()) >= candidates_.size()) return;
  std::ranges::partial_sort(candidates_, candidates_.begin() + top_k(), is_better);
  candidates_.resize(top_k());
}

/// Top-p and min-p each keep the best few, so min-p may go first and spare sorting a whole vocabulary,
/// provided that top-p counts against the total from before.
void Sampler::keep_likely() {
  const Candidate best = *std::ranges::min_element(candidates_, is_better);
  const double wanted = settings_.top_p < 1 ? settings_.top_p * total_weight(candidates_, best)
                                            : std::numeric_limits<double>::infinity();
  const float min_logit = best.logit + std::log(settings_.min_p);
  std::erase_if(candidates_, [&](Candidate candidate) { return candidate.logit < min_logit; });
  std::ranges::sort(candidates_, is_better);

  size_t kept = 1;
  for (double sum = 1; kept < candidates_.size() && sum < wanted; ++kept)
    sum += weight(candidates_[kept], best);
  candidates_.resize(kept);
}

void Sampler::exclude_top_choices() {
  if (!uses_xtc() || candidates_.size() < 2 || random_fraction() >= settings_.xtc_probability) return;
  const Candidate best = candidates_.front();
  const double least = settings_.xtc_threshold * total_weight(candidates_, best);
  const auto first_below = std::find_if(candidates_.begin() + 1, candidates_.end(),
                                        [&](Candidate candidate) { return weight(candidate, best) < least; });
  candidates_.erase(candidates_.begin(), first_below - 1);
}

/// Not std::uniform_real_distribution, whose results differ between standard libraries.
double Sampler::random_fraction() { return static_cast<double>(random_() >> 11) * 0x1p-53; }

Token Sampler::draw() {
  keep_likely();
  exclude_top_choices();
  if (candidates_.size() == 1 || settings_.temperature <= 0) return candidates_.front().id;
  double left = random_fraction() * total_weight(candidates_, candidates_.front(), settings_.temperature);
  for (const Candidate candidate : candidates_) {
    left -= weight(candidate, candidates_.front(), settings_.temperature);
    if (left < 0) return candidate.id;
  }
  return candidates_.back().id;
}

}  // namespace trivet
