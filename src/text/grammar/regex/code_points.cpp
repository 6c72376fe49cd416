#include "text/grammar/regex/code_points.h"

#include <algorithm>
#include <utility>

#include "base/work_budget.h"

namespace trivet::regex {

CodePoints::CodePoints(std::vector<Range> ranges) {
  spend(1 + ranges.size() / 2);
  std::ranges::stable_sort(ranges, {}, &Range::first);
  for (const Range range : ranges) {
    if (!ranges_.empty() && range.first <= ranges_.back().last + 1) {
      ranges_.back().last = std::max(ranges_.back().last, range.last);
    } else {
      ranges_.push_back(range);
    }
  }
}

bool CodePoints::contains(char32_t code) const {
  const auto range = std::ranges::lower_bound(ranges_, code, {}, &Range::last);
  return range != ranges_.end() && range->first <= code;
}

CodePoints CodePoints::operator~() const {
  spend(1 + ranges_.size() / 8);
  CodePoints gaps;
  char32_t next = 0;
  for (const Range range : ranges_) {
    if (range.first > next) gaps.ranges_.push_back({next, range.first - 1});
    next = range.last + 1;
  }
  if (next <= kLastCodePoint) gaps.ranges_.push_back({next, kLastCodePoint});
  return gaps;
}

CodePoints CodePoints::operator|(const CodePoints& other) const {
  std::vector<Range> both = ranges_;
  both.insert(both.end(), other.ranges_.begin(), other.ranges_.end());
  return CodePoints(std::move(both));
}

const CodePoints& ascii_word_characters() {
  static const CodePoints kWord({{'0', '9'}, {'A', 'Z'}, {'_', '_'}, {'a', 'z'}});
  return kWord;
}

}  // namespace trivet::regex
