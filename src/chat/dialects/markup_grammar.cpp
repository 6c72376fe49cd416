#include "chat/dialects/markup_grammar.h"

#include <utility>
#include <vector>

namespace trivet {

Grammar::Rule MarkupGrammar::tag(std::string_view pattern) {
  constexpr int kLongestId = 40;
  std::vector<Rule> parts;
  for (size_t end = 0; (end = pattern.find_first_of("\n*")) != std::string_view::npos;) {
    parts.push_back(markup(pattern.substr(0, end)));
    if (pattern[end] == '\n') {
      parts.push_back(gap());
    } else {
      const ByteSet id = byte_range('0', '9') | byte_range('a', 'z') | byte_range('A', 'Z') | bytes_in("_-");
      parts.push_back(repeat(byte(id), 1, kLongestId));
    }
    pattern.remove_prefix(end + 1);
  }
  parts.push_back(markup(pattern));
  return sequence(std::move(parts));
}

Grammar::Rule MarkupGrammar::white_space() {
  constexpr int kDeepestIndent = 8;
  return sequence({optional(literal("\n")), repeat(literal(" "), 0, kDeepestIndent)});
}

}  // namespace trivet
