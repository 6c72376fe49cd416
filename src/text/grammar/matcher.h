#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <vector>

#include "text/grammar/grammar.h"
#include "text/grammar/interner.h"

namespace trivet {

/// Matches bytes against a grammar. A state is the set of parser stacks that the text so far may have led to.
/// States and transitions are built lazily and cached, so that most bytes cost one lookup.
class Matcher {
 public:
  using State = int32_t;
  using GuardTest = std::function<bool(const Guard&)>;
  static constexpr State kDead = -1;

  Matcher(Grammar grammar, Grammar::Rule root);

  State start();
  /// The next state, assuming that every guard holds.
  State next(State state, uint8_t byte) {
    const State known = moves_[state][byte];
    return known != kUnknown ? known : learn(state, byte);
  }
  /// Whether next() came to this state past a guard that masks tokens.
  bool passed_masking_guard(State state) const { return passed_masking_guard_[state] != 0; }
  /// Goes on only past the guards that hold.
  State next(State state, uint8_t byte, const GuardTest& holds);
  /// Whether the text may end here.
  bool is_complete(State state) const { return states_[state].first.front() == kEmpty; }

  /// Whether enough states have piled up that it is time for keep_only().
  bool is_crowded() const;
  /// Forgets all other states, and gives this one's new number.
  State keep_only(State state);

 private:
  /// A stack is identified by the number of its top frame.
  using Stack = int32_t;
  using Numbers = std::vector<int32_t>;
  static constexpr State kUnknown = -2;
  static constexpr Stack kEmpty = -1;
  /// In place of a frame's rule: the stack goes on with each of a set of stacks.
  static constexpr Grammar::Rule kFork = -1;

  struct Frame {
    Grammar::Rule rule;
    Stack below;
    /// How far the rule has got. For a fork and an AnyOrder, the first is the number of a set.
    Automaton::State progress{};

    bool operator==(const Frame&) const = default;
    friend size_t hash_value(const Frame& frame) {
      size_t hash = boost::hash_value(frame.progress);
      boost::hash_combine(hash, (int64_t{frame.rule} << 32) + frame.below);
      return hash;
    }
  };

  Stack push(Grammar::Rule rule, Stack below, Automaton::State progress = {}) {
    return frames_.intern({rule, below, progress});
  }
  std::vector<Stack> read(State state, uint8_t byte);
  State learn(State state, uint8_t byte);
  State state_of(std::vector<Stack> work, const std::vector<Grammar::Rule>& failed_guards);
  State add_state(std::vector<Stack> stacks, std::vector<Grammar::Rule> guards);
  bool is_first_visit(Stack stack);
  void expand(const Frame& frame, std::vector<Stack>& work);
  void expand_members(const Frame& frame, const Grammar::AnyOrder& node, std::vector<Stack>& work);
  void enter_together(std::vector<Frame>& entries, std::vector<Stack>& work);

  Grammar grammar_;
  Grammar::Rule root_;
  Interner<Frame> frames_;
  /// Sorted sets of stacks, or of the members that have come. Number 0 is the empty set.
  Interner<Numbers> sets_;
  /// The sorted stacks, each empty or with a reader of bytes on top, and the guards passed on the way there.
  Interner<std::pair<Numbers, Numbers>> states_;
  std::vector<std::array<State, 256>> moves_;
  std::vector<uint8_t> passed_masking_guard_;
  /// The total size of the sets and states.
  size_t numbers_held_ = 0;
  /// For each stack, the last call of state_of() that met it.
  std::vector<int64_t> visits_;
  int64_t visit_ = 0;
};

}  // namespace trivet
