#include "text/grammar/matcher.h"

#include <algorithm>
#include <utility>

namespace trivet {
namespace {

/// Each of these limits amounts to about 16 MiB.
constexpr int kStatesToKeep = 1 << 14;
constexpr int kFramesToKeep = 1 << 18;
constexpr size_t kNumbersToKeep = size_t{1} << 22;

constexpr size_t kWorkForNewState = 32;

void sort_and_drop_repeats(std::vector<int32_t>& numbers) {
  std::ranges::sort(numbers);
  numbers.erase(std::unique(numbers.begin(), numbers.end()), numbers.end());
}

}  // namespace

Matcher::Matcher(Grammar grammar, Grammar::Rule root) : grammar_(std::move(grammar)), root_(root) {
  sets_.intern({});
}

Matcher::State Matcher::start() { return state_of({push(root_, kEmpty)}, {}); }

Matcher::State Matcher::next(State state, uint8_t byte, const GuardTest& holds) {
  const State unguarded = next(state, byte);
  if (unguarded == kDead) return kDead;
  std::vector<Grammar::Rule> failed;
  for (const Grammar::Rule guard : states_[unguarded].second) {
    if (!holds(std::get<Guard>(grammar_[guard]))) failed.push_back(guard);
  }
  return failed.empty() ? unguarded : state_of(read(state, byte), failed);
}

Matcher::State Matcher::learn(State state, uint8_t byte) {
  const State found = state_of(read(state, byte), {});
  moves_[state][byte] = found;
  return found;
}

std::vector<Matcher::Stack> Matcher::read(State state, uint8_t byte) {
  const Numbers& stacks = states_[state].first;
  spend(1 + stacks.size() / 8);
  std::vector<Stack> work;
  for (const Stack stack : stacks) {
    if (stack == kEmpty) continue;
    const Frame& frame = frames_[stack];
    if (const auto* bytes = std::get_if<ByteSet>(&grammar_[frame.rule])) {
      if ((*bytes)[byte]) work.push_back(frame.below);
      continue;
    }
    spend(1);
    const auto after = std::get<std::shared_ptr<Automaton>>(grammar_[frame.rule])->next(frame.progress, byte);
    if (after) work.push_back(push(frame.rule, frame.below, *after));
  }
  return work;
}

bool Matcher::is_first_visit(Stack stack) {
  visits_.resize(frames_.size() + 1);
  return std::exchange(visits_[stack - kEmpty], visit_) != visit_;
}

/// Expands the stacks until each is empty or waits for a byte.
Matcher::State Matcher::state_of(std::vector<Stack> work, const std::vector<Grammar::Rule>& failed_guards) {
  ++visit_;
  std::vector<Stack> stacks;
  std::vector<Grammar::Rule> guards;
  std::vector<Frame> entries;
  while (!work.empty() || !entries.empty()) {
    if (work.empty()) enter_together(entries, work);
    const Stack stack = work.back();
    work.pop_back();
    spend(2);
    if (!is_first_visit(stack)) continue;
    if (stack == kEmpty) {
      stacks.push_back(stack);
      continue;
    }
    const Frame& frame = frames_[stack];
    if (frame.rule == kFork) {
      work.insert(work.end(), sets_[frame.progress[0]].begin(), sets_[frame.progress[0]].end());
      continue;
    }
    const Grammar::Node& node = grammar_[frame.rule];
    const auto* choice = std::get_if<Grammar::Choice>(&node);
    if (std::holds_alternative<ByteSet>(node)) {
      stacks.push_back(stack);
    } else if (const auto* automaton = std::get_if<std::shared_ptr<Automaton>>(&node)) {
      stacks.push_back(stack);
      if ((*automaton)->is_complete(frame.progress)) work.push_back(frame.below);
    } else if (std::holds_alternative<Guard>(node)) {
      if (std::ranges::count(failed_guards, frame.rule) > 0) continue;
      guards.push_back(frame.rule);
      work.push_back(frame.below);
    } else if (choice != nullptr && choice->is_open && frame.progress[0] == 0) {
      entries.push_back(frame);
    } else {
      expand(frame, work);
    }
  }
  return stacks.empty() ? kDead : add_state(std::move(stacks), std::move(guards));
}

Matcher::State Matcher::add_state(std::vector<Stack> stacks, std::vector<Grammar::Rule> guards) {
  std::ranges::sort(stacks);
  sort_and_drop_repeats(guards);
  const State state = states_.intern({std::move(stacks), std::move(guards)});
  if (state < std::ssize(moves_)) return state;
  moves_.emplace_back().fill(kUnknown);
  const auto masks = [&](Grammar::Rule guard) { return std::get<Guard>(grammar_[guard]).masks_tokens; };
  passed_masking_guard_.push_back(std::ranges::any_of(states_[state].second, masks) ? 1 : 0);
  numbers_held_ += states_[state].first.size();
  spend(kWorkForNewState);
  return state;
}

/// Stacks that enter one recursive rule at the same byte share its frames, as in a graph-structured stack.
/// Otherwise alternatives that look alike would multiply with each level of nesting.
void Matcher::enter_together(std::vector<Frame>& entries, std::vector<Stack>& work) {
  std::ranges::sort(entries, {}, &Frame::rule);
  for (auto entry = entries.begin(); entry != entries.end();) {
    const Grammar::Rule rule = entry->rule;
    Numbers callers;
    for (; entry != entries.end() && entry->rule == rule; ++entry) {
      if (entry->below == kEmpty || frames_[entry->below].rule != kFork) {
        callers.push_back(entry->below);
        continue;
      }
      const Numbers& forked = sets_[frames_[entry->below].progress[0]];
      callers.insert(callers.end(), forked.begin(), forked.end());
    }
    spend(callers.size());
    sort_and_drop_repeats(callers);
    if (callers.size() > 1) numbers_held_ += callers.size();
    const Stack below = callers.size() == 1 ? callers.front() : push(kFork, kEmpty, {sets_.intern(callers)});
    work.push_back(push(rule, below, {1}));
  }
  entries.clear();
}

void Matcher::expand(const Frame& frame, std::vector<Stack>& work) {
  const Grammar::Node& node = grammar_[frame.rule];
  const int done = frame.progress[0];
  if (const auto* choice = std::get_if<Grammar::Choice>(&node)) {
    for (const Grammar::Rule part : choice->parts) work.push_back(push(part, frame.below));
  } else if (const auto* sequence = std::get_if<Grammar::Sequence>(&node)) {
    // The last part replaces its sequence on the stack, so that tail recursion does not grow the stack.
    const bool has_more = done + 1 < std::ssize(sequence->parts);
    const Stack rest = has_more ? push(frame.rule, frame.below, {done + 1}) : frame.below;
    work.push_back(sequence->parts.empty() ? rest : push(sequence->parts[done], rest));
  } else if (const auto* repeat = std::get_if<Grammar::Repeat>(&node)) {
    if (done >= repeat->count.least) work.push_back(frame.below);
    if (done < repeat->count.most)
      work.push_back(push(repeat->part, push(frame.rule, frame.below, {repeat->count.after(done)})));
  } else {
    expand_members(frame, std::get<Grammar::AnyOrder>(node), work);
  }
}

/// The progress is: the set of earlier members; 1 + the member just read, which is not yet in that set, or 0;
/// the number of others; and whether a separator has been read.
void Matcher::expand_members(const Frame& frame, const Grammar::AnyOrder& node, std::vector<Stack>& work) {
  const auto [earlier, latest, others, is_after_separator] = frame.progress;
  Numbers seen = sets_[earlier];
  spend(seen.size() / 8);
  if (latest > 0) seen.insert(std::ranges::lower_bound(seen, latest - 1), latest - 1);
  const auto missing = node.required - (std::ranges::lower_bound(seen, node.required) - seen.begin());
  const auto count = std::ssize(seen) + others;
  const bool has_room = count + missing < node.count.most;
  const bool takes_other = node.other && has_room && (missing == 0 || others < node.early_others);

  if (is_after_separator == 0) {
    if (missing == 0 && count >= node.count.least) work.push_back(frame.below);
    if (missing == 0 && !takes_other && (!has_room || seen.size() == node.members.size())) return;
    numbers_held_ += seen.size();
    const Stack rest = push(frame.rule, frame.below, {sets_.intern(std::move(seen)), 0, others, 1});
    work.push_back(push(count == 0 ? node.before_first : node.separator, rest));
    return;
  }
  for (int member = 0; member < (has_room ? std::ssize(node.members) : node.required); ++member) {
    if (!std::ranges::binary_search(seen, member))
      work.push_back(
          push(node.members[member], push(frame.rule, frame.below, {earlier, member + 1, others})));
  }
  if (takes_other) {
    const Count counted{std::max(node.count.least, missing > 0 ? node.early_others : 1), node.count.most};
    work.push_back(push(*node.other, push(frame.rule, frame.below, {earlier, 0, counted.after(others)})));
  }
}

bool Matcher::is_crowded() const {
  return states_.size() > kStatesToKeep || frames_.size() > kFramesToKeep || numbers_held_ > kNumbersToKeep;
}

Matcher::State Matcher::keep_only(State state) {
  std::vector<Stack> stacks = states_[state].first;
  const Interner<Frame> frames = std::exchange(frames_, {});
  const Interner<Numbers> sets = std::exchange(sets_, {});
  states_ = {};
  moves_.clear();
  passed_masking_guard_.clear();
  numbers_held_ = 0;
  sets_.intern({});

  // A frame has a higher number than those below it. So one pass down marks the frames in use, and one pass
  // up copies them.
  std::vector<Stack> renumbered(frames.size() + 1, kUnknown);
  const auto new_number = [&](Stack stack) -> Stack& { return renumbered[stack - kEmpty]; };
  for (const Stack stack : stacks) new_number(stack) = 0;
  for (Stack stack = frames.size() - 1; stack >= 0; --stack) {
    if (new_number(stack) == kUnknown) continue;
    new_number(frames[stack].below) = 0;
    if (frames[stack].rule != kFork) continue;
    for (const Stack caller : sets[frames[stack].progress[0]]) new_number(caller) = 0;
  }
  new_number(kEmpty) = kEmpty;
  for (Stack stack = 0; stack < frames.size(); ++stack) {
    if (new_number(stack) == kUnknown) continue;
    spend(2);
    Frame frame = frames[stack];
    if (frame.rule == kFork) {
      Numbers callers = sets[frame.progress[0]];
      for (Stack& caller : callers) caller = new_number(caller);
      frame.progress[0] = sets_.intern(std::move(callers));
    } else if (std::holds_alternative<Grammar::AnyOrder>(grammar_[frame.rule])) {
      frame.progress[0] = sets_.intern(sets[frame.progress[0]]);
    }
    new_number(stack) = push(frame.rule, new_number(frame.below), frame.progress);
  }
  for (Stack& stack : stacks) stack = new_number(stack);
  return add_state(std::move(stacks), {});
}

}  // namespace trivet
