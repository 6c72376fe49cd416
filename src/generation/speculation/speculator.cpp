#include "generation/speculation/speculator.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/log.h"

namespace trivet {
namespace {

/// The cost of a draft token, as a fraction of the time that a reply's token takes in a plain step.
float price_of_token(const Engine& engine, const Drafter& drafter, std::span<const DraftedReply> replies) {
  size_t positions = 0;
  for (const DraftedReply& reply : replies) positions += reply.request.text.size();
  const float token_cost = engine.token_cost(static_cast<int>(positions / replies.size()));
  const auto batch = static_cast<float>(replies.size());
  const float plain_step = 1 + token_cost * (batch - 1);
  return token_cost * batch / plain_step + drafter.token_cost(engine);
}

size_t draft_size(const DraftedReply& reply) { return reply.request.draft.size(); }

void shorten_longest(std::span<DraftedReply> replies, size_t max_total) {
  size_t total = 0;
  for (const DraftedReply& reply : replies) total += draft_size(reply);
  for (; total > max_total; --total)
    std::ranges::max_element(replies, {}, draft_size)->request.draft.pop_back();
}

}  // namespace

void Speculator::forget() {
  for (const auto& drafter : drafters_) drafter->forget();
}

void Speculator::draft(Engine& engine, std::span<DraftedReply> replies, int max_total) {
  if (replies.empty()) return;
  for (DraftedReply& reply : replies) {
    reply.request.max_count = std::min(reply.request.max_count, max_total);
    reply.histories->resize(drafters_.size());
    for (DraftHistory& history : *reply.histories) history.score(reply.request.text);
  }
  for (size_t source = 0; source < drafters_.size(); ++source) {
    if (replies.size() == 1 || !drafters_[source]->follows_one_text()) ask(engine, source, replies);
  }
  shorten_longest(replies, max_total);
}

void Speculator::ask(Engine& engine, size_t source, std::span<DraftedReply> replies) {
  Drafter& drafter = *drafters_[source];
  const float price = price_of_token(engine, drafter, replies);
  const bool takes_time = drafter.token_cost(engine) > 0;
  std::vector<DraftRequest> requests;
  std::vector<DraftedReply*> asking;
  for (DraftedReply& reply : replies) {
    const DraftHistory& history = (*reply.histories)[source];
    if (history.is_stopped || reply.request.max_count < 1) continue;
    const int count = history.best_count(price, reply.request.max_count);
    const bool is_better = history.gain(price, count) > reply.gain;
    if (!is_better && takes_time && !history.is_trial_due()) continue;
    requests.push_back({reply.request.text, reply.request.sequence, std::max(count, 1)});
    asking.push_back(&reply);
  }
  if (requests.empty()) return;

  const bool has_failed = !try_to_propose(engine, drafter, requests);
  const auto is_unknown = [&](Token token) { return token < 0 || token >= engine.vocabulary(); };
  for (size_t i = 0; i < requests.size(); ++i) {
    DraftHistory& history = (*asking[i]->histories)[source];
    history.is_stopped = has_failed;
    if (has_failed) continue;
    std::vector<Token>& draft = requests[i].draft;
    draft.erase(std::ranges::find_if(draft, is_unknown), draft.end());
    // Time that gave no draft counts as a wrong one.
    history.expect(requests[i].text.size(),
                   draft.empty() && takes_time ? std::span<const Token>(&kNoToken, 1) : draft);
    const float gain = history.gain(price, static_cast<int>(draft.size()));
    if (gain <= asking[i]->gain) continue;
    asking[i]->gain = gain;
    asking[i]->request.draft = std::move(draft);
  }
}

bool Speculator::try_to_propose(Engine& engine, Drafter& drafter, std::span<DraftRequest> requests) try {
  drafter.propose(engine, requests);
  return true;
} catch (const std::exception& error) {
  drafter.forget();
  if (!std::exchange(has_warned_, true))
    log_warning(fmt::format("drafting failed, so the reply goes on without it: {}", error.what()));
  return false;
}

}  // namespace trivet
