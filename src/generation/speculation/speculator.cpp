#include "generation/speculation/speculator.h"

#include <algorithm>

namespace trivet {

std::vector<Token> Speculator::draft(const Engine& engine, std::span<const Token> text, int tokens_left) {
  int most = std::min(engine.most_guesses(), engine.context() - static_cast<int>(text.size()));
  if (tokens_left >= 0) most = std::min(most, tokens_left - 1);
  if (most < 1) return {};
  for (const auto& drafter : drafters_) {
    std::vector<Token> tokens = drafter->guess(text, most);
    tokens.erase(std::ranges::find_if(tokens, [&](Token token) { return token >= engine.vocabulary(); }),
                 tokens.end());
    if (tokens.empty()) continue;
    tokens.insert(tokens.begin(), text.back());
    return tokens;
  }
  return {};
}

void Speculator::check(Engine& engine, Sequence& sequence, std::span<const Token> draft, int candidates,
                       const Choose& choose) {
  std::span<const Token> guesses = draft.subspan(1);
  counts_.made += guesses.size();
  engine.try_out(sequence, draft, candidates, [&](const Prediction& prediction) {
    const std::optional<Token> chosen = choose(prediction);
    if (guesses.empty() || chosen != guesses.front()) return false;
    guesses = guesses.subspan(1);
    ++counts_.right;
    return true;
  });
}

}  // namespace trivet
