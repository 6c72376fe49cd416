#include "cli/flags/suggestion.h"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "base/ascii.h"

namespace trivet {
namespace {

/// The fewest insertions, deletions, replacements and swaps of neighbours that turn `a` into `b`.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  std::vector<size_t> above;
  for (size_t i = 1; i <= a.size(); ++i) {
    const std::vector<size_t> two_above = std::exchange(above, row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({above[j] + 1, row[j - 1] + 1, above[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        row[j] = std::min(row[j], two_above[j - 2] + 1);
    }
  }
  return row.back();
}

std::string letters_of(std::string_view word) {
  return ascii_lower(word.substr(std::min(word.find_first_not_of('-'), word.size())));
}

}  // namespace

std::string suggest_spelling(std::string_view typed, std::span<const std::string> known) {
  constexpr size_t kLongestWord = 64;
  if (typed.size() > kLongestWord) return "";
  const std::string letters = letters_of(typed);
  // Any word of one or two letters is one slip away from many others.
  const size_t most_slips = letters.size() < 3 ? 0 : letters.size() < 7 ? 1 : 2;
  const std::string* best = nullptr;
  size_t fewest = most_slips + 1;
  for (const std::string& word : known) {
    const std::string wanted = letters_of(word);
    const bool is_cut_short = letters.size() >= 3 && wanted.starts_with(letters);
    const size_t slips = std::min(edit_distance(letters, wanted), is_cut_short ? most_slips : fewest);
    if (slips >= fewest) continue;
    fewest = slips;
    best = &word;
  }
  return best == nullptr ? "" : "; did you mean " + *best + "?";
}

}  // namespace trivet
