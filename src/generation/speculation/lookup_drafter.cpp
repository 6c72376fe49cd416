#include "generation/speculation/lookup_drafter.h"

#include <algorithm>

namespace trivet {
namespace {

/// Shorter matches are mostly chance.
constexpr size_t kShortestMatch = 3;
/// The search ends at a match of this length, which bounds its time in a text that repeats itself.
constexpr size_t kLongestMatch = 64;

struct Occurrence {
  size_t end = 0;
  size_t length = 0;
};

/// Of equally long occurrences, returns the latest.
Occurrence longest_occurrence_of_end(std::span<const Token> text) {
  Occurrence best;
  for (size_t end = text.size() - 1; end > best.length && best.length < kLongestMatch; --end) {
    const size_t limit = std::min(end, kLongestMatch);
    size_t length = 0;
    while (length < limit && text[end - 1 - length] == text[text.size() - 1 - length]) ++length;
    if (length > best.length) best = {end, length};
  }
  return best;
}

}  // namespace

std::vector<Token> LookupDrafter::continue_text(std::span<const Token> text, int max_count) {
  const auto [end, length] = longest_occurrence_of_end(text);
  if (length < kShortestMatch) return {};
  // A copy tends to go on for about as long again as it has lasted.
  std::vector<Token> draft(std::min<size_t>(length, max_count));
  const std::span<const Token> period = text.subspan(end);
  for (size_t i = 0; i < draft.size(); ++i) draft[i] = period[i % period.size()];
  return draft;
}

}  // namespace trivet
