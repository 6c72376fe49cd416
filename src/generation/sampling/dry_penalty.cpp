#include "generation/sampling/dry_penalty.h"

#include <algorithm>
#include <cmath>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "base/fail.h"

namespace trivet {

DryPenalty::DryPenalty(DrySettings settings, const Tokenizer* tokenizer)
    : settings_(std::move(settings)), tokenizer_(tokenizer) {
  constexpr size_t kMost = DrySettings::kMaxBreakers;
  std::erase(settings_.breakers, "");
  if (settings_.breakers.size() > kMost ||
      std::ranges::any_of(settings_.breakers, [](const std::string& text) { return text.size() > kMost; })) {
    fail("DRY takes at most {0} sequence breakers, of at most {0} bytes each", kMost);
  }
}

std::vector<TokenBias> DryPenalty::after(std::span<const Token> history) {
  if (!settings_.is_on() || history.empty()) return {};
  const std::span<const Token> window =
      settings_.window < 0 ? history : history.last(std::min<size_t>(history.size(), settings_.window));
  match_suffixes(window);
  find_last_breaker(history, history.size() - window.size());
  const auto limit = static_cast<int>(history.size() - after_breaker_);

  std::unordered_map<Token, int> longest;
  for (size_t shift = 1; shift < window.size(); ++shift) {
    const int length = std::min(matches_[shift], limit);
    if (length < settings_.allowed_length) continue;
    int& known = longest[window[window.size() - shift]];
    known = std::max(known, length);
  }
  std::vector<TokenBias> penalties;
  for (const auto& [token, length] : longest) {
    if (has_breaker(token)) continue;
    const double penalty =
        settings_.multiplier * std::pow(double{settings_.base}, length - settings_.allowed_length);
    penalties.push_back({token, static_cast<float>(std::clamp<double>(-penalty, -kMaxBias, kMaxBias))});
  }
  std::ranges::sort(penalties, {}, &TokenBias::token);
  return penalties;
}

/// This is the Z-function of the reversed window.
void DryPenalty::match_suffixes(std::span<const Token> window) {
  const auto size = static_cast<int>(window.size());
  const auto from_end = window.rbegin();
  matches_.assign(size, 0);
  // Of the matches so far, the one at `far_shift` reaches furthest back: to `reach` tokens from the end.
  for (int shift = 1, far_shift = 0, reach = 0; shift < size; ++shift) {
    int length = shift < reach ? std::min(matches_[shift - far_shift], reach - shift) : 0;
    while (shift + length < size && from_end[length] == from_end[shift + length]) ++length;
    matches_[shift] = length;
    if (shift + length > reach) {
      far_shift = shift;
      reach = shift + length;
    }
  }
}

void DryPenalty::find_last_breaker(std::span<const Token> history, size_t window_start) {
  const size_t first_new = std::max(std::exchange(searched_, history.size()), window_start);
  if (first_new >= history.size()) return;
  // A breaker that ends within the new tokens may start before them.
  std::string text;
  for (const Token token : history.subspan(first_new - std::min(first_new, DrySettings::kMaxBreakers)))
    text += text_of(token);
  size_t breaker_end = 0;
  for (const std::string& breaker : settings_.breakers) {
    if (const size_t found = text.rfind(breaker); found != std::string::npos)
      breaker_end = std::max(breaker_end, found + breaker.size());
  }
  if (breaker_end == 0) return;
  size_t token = history.size();
  for (size_t start = text.size(); start >= breaker_end;) start -= text_of(history[--token]).size();
  after_breaker_ = token + 1;
}

std::string_view DryPenalty::text_of(Token token) const {
  return tokenizer_ != nullptr && token < tokenizer_->size() ? tokenizer_->spelled_piece(token) : "";
}

bool DryPenalty::has_breaker(Token token) const {
  return std::ranges::any_of(settings_.breakers, [text = text_of(token)](const std::string& breaker) {
    return text.find(breaker) != std::string_view::npos;
  });
}

}  // namespace trivet
