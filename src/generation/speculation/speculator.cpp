#include "generation/speculation/speculator.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/log.h"

namespace trivet {

std::vector<Token> Speculator::Source::propose(std::span<const Token> text, int max_count) try {
  return is_stopped ? std::vector<Token>() : drafter->propose(text, max_count);
} catch (const std::exception& error) {
  is_stopped = true;
  drafter->forget();
  if (!std::exchange(has_warned, true))
    log_warning(fmt::format("the draft model failed, so the reply goes on without it: {}", error.what()));
  return {};
}

void Speculator::start_reply(bool may_reuse) {
  for (Source& source : drafters_) {
    source.is_stopped = false;
    if (!may_reuse) source.drafter->forget();
  }
}

void Speculator::stop_drafting() {
  for (Source& source : drafters_) source.is_stopped = true;
}

std::vector<Token> Speculator::draft(const Engine& engine, std::span<const Token> text, int tokens_left) {
  // The step gives one token beyond the last draft token.
  const int max_count = std::min(engine.max_draft_tokens(), tokens_left - 1);
  if (max_count < 1) return {};
  for (Source& source : drafters_) {
    std::vector<Token> tokens = source.propose(text, max_count);
    const auto is_unknown = [&](Token token) { return token < 0 || token >= engine.vocabulary(); };
    tokens.erase(std::ranges::find_if(tokens, is_unknown), tokens.end());
    if (tokens.empty()) continue;
    tokens.insert(tokens.begin(), text.back());
    return tokens;
  }
  return {};
}

DraftCounts verify_draft_tokens(Engine& engine, Sequence& sequence, std::span<const Token> draft,
                                int top_logits,
                                const std::function<std::optional<Token>(const Prediction&)>& choose) {
  const std::span<const Token> proposed = draft.subspan(1);
  DraftCounts counts{.drafted = proposed.size()};
  engine.verify_draft(sequence, draft, top_logits, [&](const Prediction& prediction) {
    const std::optional<Token> chosen = choose(prediction);
    if (counts.accepted == counts.drafted || chosen != proposed[counts.accepted]) return false;
    ++counts.accepted;
    return true;
  });
  return counts;
}

}  // namespace trivet
