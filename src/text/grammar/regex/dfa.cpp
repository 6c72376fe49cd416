#include "text/grammar/regex/dfa.h"

#include <algorithm>
#include <unordered_set>

#include "base/work_budget.h"
#include "text/grammar/automaton_memory.h"
#include "text/strings/utf8.h"

namespace trivet::regex {
namespace {

/// Estimates, including the hash tables' overhead.
constexpr size_t kBytesForState = 256;
constexpr size_t kBytesForLength = 48;

bool is_word_anchor(const Nfa::Node& node) {
  return node.kind == Expression::Kind::WordBoundary || node.kind == Expression::Kind::NoWordBoundary;
}

}  // namespace

Dfa::Dfa(std::vector<Condition> conditions)
    : conditions_(std::move(conditions)),
      starts_(add_patterns()),
      has_word_boundaries_(std::ranges::any_of(nfa_.nodes(), is_word_anchor)),
      alphabet_(character_sets()) {
  std::vector<Terms::Term> all;
  for (size_t i = 0; i < starts_.size(); ++i) {
    const Terms::Term found = Terms::of_node(starts_[i]);
    all.push_back(conditions_[i].is_negated ? terms_.negation(found) : found);
  }
  state_of(terms_.all_of(all), Before::Nothing);
}

std::vector<int> Dfa::add_patterns() {
  std::vector<int> starts;
  for (const Condition& condition : conditions_) starts.push_back(nfa_.add(condition));
  return starts;
}

std::vector<const CodePoints*> Dfa::character_sets() const {
  std::vector<const CodePoints*> sets;
  if (has_word_boundaries_) sets.push_back(&ascii_word_characters());
  for (const Nfa::Node& node : nfa_.nodes()) {
    if (node.characters != nullptr) sets.push_back(node.characters);
  }
  return sets;
}

Dfa::State Dfa::state_of(Terms::Term term, Before before) {
  const State state = keys_.intern({term, before});
  if (state < std::ssize(states_)) return state;
  states_.push_back({.moves = std::vector<State>(alphabet_.size(), kUnknown)});
  spend(16 + alphabet_.size() / 4);
  automaton_bytes += kBytesForState + sizeof(State) * alphabet_.size();
  states_.back().accepts = terms_.derivative(term, before, std::nullopt) == Terms::kTrue;
  return state;
}

Dfa::State Dfa::next(State state, int character_class) {
  State& move = states_[state].moves[character_class];
  if (move != kUnknown) return move;
  spend(2);
  const char32_t code = alphabet_.example(character_class);
  const bool is_word = has_word_boundaries_ && ascii_word_characters().contains(code);
  const auto [term, before] = keys_[state];
  const size_t known_parts = terms_.size();
  move = state_of(terms_.derivative(term, before, code),
                  is_word ? Before::WordCharacter : Before::OtherCharacter);
  automaton_bytes += sizeof(Terms::Term) * (terms_.size() - known_parts);
  return move;
}

bool Dfa::accepts(std::string_view text) {
  spend_on_characters(text.size());
  State state = kStart;
  while (!text.empty()) {
    const Utf8Character character = first_character(text);
    state = next(state, alphabet_.class_of(character.code));
    text.remove_prefix(character.size);
  }
  return accepts(state);
}

bool Dfa::can_finish(State state, Count length) {
  const int found = shortest(state, length.least);
  return found != kNever && found <= length.most;
}

/// Searches follow each alternative of a state alone, since there are far fewer of those than sets of them.
std::vector<Dfa::State> Dfa::alternatives(State state) {
  const auto [term, before] = keys_[state];
  std::vector<State> found;
  for (const Terms::Term part : terms_.alternatives(term)) found.push_back(state_of(part, before));
  spend(1 + found.size());
  return found;
}

const std::vector<Dfa::State>& Dfa::successors(State state) {
  if (!states_[state].successors) {
    std::vector<State> all;
    for (int character_class = 0; character_class < alphabet_.size(); ++character_class) {
      const std::vector<State> some = alternatives(next(state, character_class));
      all.insert(all.end(), some.begin(), some.end());
    }
    std::ranges::sort(all);
    states_[state].successors.emplace(all.begin(), std::unique(all.begin(), all.end()));
  }
  return *states_[state].successors;
}

int Dfa::distance(State state) {
  if (accepts(state)) return 0;
  if (states_[state].distance == kUnknown) {
    int best = kNever;
    for (const State part : alternatives(state)) best = std::min(best, search_distance(part));
    states_[state].distance = best;
  }
  return states_[state].distance;
}

/// A breadth-first search that stops at states whose distance is known, and notes those along its best path.
int Dfa::search_distance(State from) {
  struct Visit {
    State state;
    int depth;
    int parent;
  };
  std::vector<Visit> queue{{from, 0, -1}};
  std::unordered_set<State> seen{from};
  int best = kNever;
  int last = -1;
  for (int index = 0; index < std::ssize(queue) && queue[index].depth < best; ++index) {
    const Visit visit = queue[index];
    const int rest = accepts(visit.state) ? 0 : states_[visit.state].distance;
    if (rest == kUnknown) {
      for (const State successor : successors(visit.state)) {
        spend(2);
        if (seen.insert(successor).second) queue.push_back({successor, visit.depth + 1, index});
      }
    } else if (rest != kNever && visit.depth + rest < best) {
      best = visit.depth + rest;
      last = index;
    }
  }
  for (; last >= 0; last = queue[last].parent) states_[queue[last].state].distance = best - queue[last].depth;
  if (best == kNever) {
    for (const Visit& visit : queue) states_[visit.state].distance = kNever;
  }
  return best;
}

std::optional<int> Dfa::known_shortest(State state, int least) {
  if (keys_[state].first == Terms::kTrue) return least;
  if (const int fewest = distance(state); fewest >= least) return fewest;
  const auto known = shortest_.find({state, least});
  return known != shortest_.end() ? std::optional(known->second) : std::nullopt;
}

/// A depth-first search with a stack of its own, since it goes `least` levels deep.
int Dfa::shortest(State state, int least) {
  if (const std::optional<int> known = known_shortest(state, least)) return *known;
  struct Call {
    State state;
    int least;
    size_t tried = 0;
    int best = kNever;
  };
  for (std::vector<Call> calls{{state, least}}; !calls.empty();) {
    spend(4);
    Call& call = calls.back();
    const std::vector<State>& options = successors(call.state);
    if (call.best == call.least || call.tried == options.size()) {
      shortest_[{call.state, call.least}] = call.best;
      automaton_bytes += kBytesForLength;
      calls.pop_back();
    } else if (const std::optional<int> rest = known_shortest(options[call.tried], call.least - 1)) {
      ++call.tried;
      if (*rest != kNever) call.best = std::min(call.best, *rest + 1);
    } else {
      calls.push_back({options[call.tried], call.least - 1});
    }
  }
  return shortest_.at({state, least});
}

}  // namespace trivet::regex
