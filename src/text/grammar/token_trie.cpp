#include "text/grammar/token_trie.h"

#include <algorithm>
#include <string_view>

namespace trivet {

TokenTrie::TokenTrie(std::span<const std::string> spellings) {
  std::vector<Token> sorted;
  for (Token token = 0; token < std::ssize(spellings); ++token) {
    if (!spellings[token].empty()) sorted.push_back(token);
  }
  std::ranges::sort(sorted, {}, [&](Token token) -> const std::string& { return spellings[token]; });

  std::vector<size_t> path;
  const auto climb_to = [&](size_t depth) {
    for (; path.size() > depth; path.pop_back()) nodes[path.back()].skip = static_cast<int32_t>(nodes.size());
  };
  std::string_view previous;
  for (const Token token : sorted) {
    const std::string_view spelling = spellings[token];
    const size_t common = std::ranges::mismatch(spelling, previous).in1 - spelling.begin();
    climb_to(std::min(common, spelling.size() - 1));
    while (path.size() < spelling.size()) {
      nodes.push_back(
          {static_cast<int32_t>(path.size()), 0, -1, static_cast<uint8_t>(spelling[path.size()])});
      path.push_back(nodes.size() - 1);
    }
    nodes.back().token = token;
    height = std::max(height, spelling.size());
    previous = spelling;
  }
  climb_to(0);
}

}  // namespace trivet
