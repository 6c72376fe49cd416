#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "text/grammar/interner.h"
#include "text/grammar/regex/alphabet.h"
#include "text/grammar/regex/terms.h"

namespace trivet::regex {

/// A deterministic automaton for the texts that meet all of some conditions. Its states are built as they are
/// first needed, and that counts against the thread's budgets.
class Dfa {
 public:
  using State = int32_t;
  static constexpr State kStart = 0;

  explicit Dfa(std::vector<Condition> conditions);
  Dfa(const Dfa&) = delete;
  Dfa& operator=(const Dfa&) = delete;

  const Alphabet& alphabet() const { return alphabet_; }
  State next(State state, int character_class);
  bool accepts(State state) const { return states_[state].accepts; }
  bool accepts(std::string_view text);
  /// Whether some text whose length is within `length` leads from this state to acceptance.
  bool can_finish(State state, Count length);

 private:
  static constexpr int kUnknown = -1;
  static constexpr int kNever = INT32_MAX;

  struct Entry {
    bool accepts = false;
    /// The fewest characters that lead to acceptance.
    int distance = kUnknown;
    /// By character class.
    std::vector<State> moves;
    std::optional<std::vector<State>> successors;
  };

  std::vector<int> add_patterns();
  std::vector<const CodePoints*> character_sets() const;
  State state_of(Terms::Term term, Before before);
  std::vector<State> alternatives(State state);
  const std::vector<State>& successors(State state);
  int distance(State state);
  int search_distance(State from);
  std::optional<int> known_shortest(State state, int least);
  int shortest(State state, int least);

  std::vector<Condition> conditions_;
  Nfa nfa_;
  /// The first node of each condition's pattern.
  std::vector<int> starts_;
  bool has_word_boundaries_;
  Alphabet alphabet_;
  Terms terms_{nfa_};
  Interner<std::pair<Terms::Term, Before>> keys_;
  std::deque<Entry> states_;
  /// For a state and a least length, the length of the shortest such text that leads to acceptance.
  std::unordered_map<std::pair<State, int>, int, boost::hash<std::pair<State, int>>> shortest_;
};

}  // namespace trivet::regex
