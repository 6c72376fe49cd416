#include "text/grammar/regex/alphabet.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/work_budget.h"

namespace trivet::regex {

Alphabet::Alphabet(std::span<const CodePoints* const> sets) {
  std::set<std::vector<Range>> distinct;
  std::set<char32_t> starts{0, kFirstSurrogate, kLastSurrogate + 1};
  for (const CodePoints* set : std::set(sets.begin(), sets.end())) {
    spend(1 + set->ranges().size() / 8);
    if (!distinct.insert(set->ranges()).second) continue;
    spend(2 * set->ranges().size());
    for (const Range range : set->ranges()) starts.insert({range.first, range.last + 1});
  }
  starts.erase(kLastCodePoint + 1);
  starts_.assign(starts.begin(), starts.end());

  // Each set splits the classes that it touches: the runs within it get new labels.
  classes_.resize(starts_.size());
  int labels = 1;
  for (const std::vector<Range>& ranges : distinct) {
    std::map<int, int> relabelled;
    for (const Range range : ranges) {
      for (size_t run = run_of(range.first); run < starts_.size() && starts_[run] <= range.last; ++run) {
        spend(1);
        const auto [entry, is_new] = relabelled.try_emplace(classes_[run], labels);
        if (is_new) ++labels;
        classes_[run] = entry->second;
      }
    }
  }

  std::map<int, int> numbers;
  for (size_t run = 0; run < starts_.size(); ++run) {
    if (starts_[run] >= kFirstSurrogate && starts_[run] <= kLastSurrogate) {
      classes_[run] = kNoClass;
      continue;
    }
    const auto [entry, is_new] = numbers.try_emplace(classes_[run], size());
    if (is_new) examples_.push_back(starts_[run]);
    classes_[run] = entry->second;
  }
}

size_t Alphabet::run_of(char32_t code) const {
  return std::ranges::upper_bound(starts_, code) - starts_.begin() - 1;
}

std::span<const int> Alphabet::classes_in(Range range) const {
  if (range.first > range.last) return {};
  const size_t first = run_of(range.first);
  return std::span(classes_).subspan(first, run_of(range.last) - first + 1);
}

}  // namespace trivet::regex
