#include "text/tokenizer/merging.h"

#include <gtest/gtest.h>

#include <map>
#include <random>
#include <string>
#include <vector>

namespace trivet {
namespace {

/// Joins any two neighbours whose text is one of the words, and counts how often it is asked.
struct WordRules final : MergeRules {
  Symbol first_symbol(std::string_view text) const override { return {text.front(), 1}; }

  std::optional<Merge> find_merge(Token /*left*/, Token /*right*/, std::string_view joined) const override {
    ++lookups;
    const auto word = words.find(joined);
    return word == words.end() ? std::nullopt : std::optional(word->second);
  }

  void add(const std::string& word, double rank) {
    words.try_emplace(word, Merge{rank, static_cast<Token>(256 + words.size())});
  }

  std::map<std::string, Merge, std::less<>> words;
  mutable size_t lookups = 0;
};

/// BPE as it is defined: look at every pair, join the best, and start again.
std::vector<Symbol> merge_by_definition(const MergeRules& rules, std::string_view text) {
  std::vector<Symbol> symbols;
  for (const char byte : text) symbols.push_back({byte, 1});
  while (true) {
    std::optional<Merge> best;
    size_t place = 0;
    for (size_t i = 0, start = 0; i + 1 < symbols.size(); start += symbols[i++].size) {
      const auto merge = rules.find_merge(0, 0, text.substr(start, symbols[i].size + symbols[i + 1].size));
      if (!merge || (best && best->rank <= merge->rank)) continue;
      best = merge;
      place = i;
    }
    if (!best) return symbols;
    symbols[place] = {best->token, symbols[place].size + symbols[place + 1].size};
    symbols.erase(symbols.begin() + static_cast<ptrdiff_t>(place) + 1);
  }
}

std::vector<Symbol> merge_in_windows(const MergeRules& rules, std::string_view text, size_t window) {
  Merger merger(rules, window);
  const std::span<const Symbol> symbols = merger.merge(text);
  return {symbols.begin(), symbols.end()};
}

TEST(Merger, AnyWindowGivesWhatTheDefinitionGives) {
  std::mt19937 random(1);
  const auto letters = [&](size_t count) {
    std::string text(count, 'a');
    for (char& letter : text) letter = static_cast<char>('a' + random() % 3);
    return text;
  };
  for (int round = 0; round < 300; ++round) {
    WordRules rules;
    for (int word = 0; word < 60; ++word)
      rules.add(letters(2 + random() % 4), static_cast<double>(random() % 20));
    const std::string text = letters(random() % 60);
    ASSERT_EQ(merge_in_windows(rules, text, 1 + random() % 12), merge_by_definition(rules, text)) << text;
  }
}

TEST(Merger, TheLastByteCanRegroupAWholeWord) {
  // Each pair outranks the one to its left, so the word is paired from its end.
  WordRules rules;
  std::string text = "!";
  for (char letter = '"'; letter <= '~'; ++letter) {
    rules.add({text.back(), letter}, -letter);
    text += letter;
    ASSERT_EQ(merge_in_windows(rules, text, 3), merge_by_definition(rules, text)) << text;
  }
}

TEST(Merger, WorkGrowsWithTheWordAndEndsSoonAfterTheLimit) {
  WordRules rules;
  for (const size_t size : {2, 4, 8}) rules.add(std::string(size, 'a'), static_cast<double>(size));
  const std::string word(400'000, 'a');
  Merger merger(rules);
  EXPECT_EQ(merger.merge(word).size(), word.size() / 8);
  EXPECT_LE(rules.lookups, 4 * word.size());

  rules.lookups = 0;
  EXPECT_GT(merger.merge(word, 100).size(), 100);
  EXPECT_LE(rules.lookups, word.size() / 10);
}

}  // namespace
}  // namespace trivet
