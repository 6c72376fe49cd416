#include "generation/speculation/speculator.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/log.h"

namespace trivet {

std::vector<Token> Speculator::Source::guess(std::span<const Token> text, int most) try {
  return is_stopped ? std::vector<Token>() : drafter->guess(text, most);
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

void Speculator::stop_guessing() {
  for (Source& source : drafters_) source.is_stopped = true;
}

std::vector<Token> Speculator::draft(const Engine& engine, std::span<const Token> text, int tokens_left) {
  // The step gives one token beyond the last guess.
  const int most = std::min(engine.most_guesses(), tokens_left - 1);
  if (most < 1) return {};
  for (Source& source : drafters_) {
    std::vector<Token> tokens = source.guess(text, most);
    const auto is_unknown = [&](Token token) { return token < 0 || token >= engine.vocabulary(); };
    tokens.erase(std::ranges::find_if(tokens, is_unknown), tokens.end());
    if (tokens.empty()) continue;
    tokens.insert(tokens.begin(), text.back());
    return tokens;
  }
  return {};
}

GuessCounts check_guesses(Engine& engine, Sequence& sequence, std::span<const Token> draft, int candidates,
                          const std::function<std::optional<Token>(const Prediction&)>& choose) {
  const std::span<const Token> guesses = draft.subspan(1);
  GuessCounts counts{.made = guesses.size()};
  engine.verify_draft(sequence, draft, candidates, [&](const Prediction& prediction) {
    const std::optional<Token> chosen = choose(prediction);
    if (counts.right == counts.made || chosen != guesses[counts.right]) return false;
    ++counts.right;
    return true;
  });
  return counts;
}

}  // namespace trivet
