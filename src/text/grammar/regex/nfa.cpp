#include "text/grammar/regex/nfa.h"

#include <algorithm>

#include "base/fail.h"
#include "base/work_budget.h"

namespace trivet::regex {
namespace {

bool is_anchored(const Expression& expression) {
  using Kind = Expression::Kind;
  if (expression.kind == Kind::Choice) return std::ranges::all_of(expression.parts, is_anchored);
  if (expression.kind == Kind::Sequence)
    return !expression.parts.empty() && is_anchored(expression.parts.front());
  return expression.kind == Kind::Start;
}

}  // namespace

int Nfa::add(const Condition& condition) {
  static const Expression kAnyText = Expression::any_text();
  const int start = add(condition.pattern->tree, kMatch, condition.is_negated);
  return is_anchored(condition.pattern->tree) ? start : add(kAnyText, start, false);
}

int Nfa::add_node(Node node) {
  constexpr size_t kMaxNodes = 400'000;
  if (nodes_.size() == kMaxNodes) fail("its repeats spell out to more than {} states", kMaxNodes);
  nodes_.push_back(node);
  return static_cast<int>(nodes_.size()) - 1;
}

/// Builds from the end backwards, so that each part knows the node that follows it.
int Nfa::add(const Expression& expression, int next, bool is_negated) {
  using Kind = Expression::Kind;
  spend(2);
  switch (expression.kind) {
    case Kind::Character:
      return add_node(
          {Kind::Character, next, kNoMatch, is_negated ? &expression.possible : &expression.sure});
    case Kind::Sequence:
      for (auto part = expression.parts.rbegin(); part != expression.parts.rend(); ++part)
        next = add(*part, next, is_negated);
      return next;
    case Kind::Choice: {
      int start = kNoMatch;
      for (const Expression& part : expression.parts) {
        const int first = add(part, next, is_negated);
        start = start == kNoMatch ? first : add_node({Kind::Choice, first, start});
      }
      return start;
    }
    case Kind::Repeat:
      return add_repeat(expression, next, is_negated);
    case Kind::LookAhead:
    case Kind::NegativeLookAhead: {
      const bool is_part_negated = is_negated != (expression.kind == Kind::NegativeLookAhead);
      return add_node({expression.kind, next, add(expression.parts.front(), kMatch, is_part_negated)});
    }
    case Kind::Opaque:
      return is_negated ? kNoMatch : add(expression.parts.front(), next, is_negated);
    default:
      return add_node({expression.kind, next});
  }
}

int Nfa::add_repeat(const Expression& repeat, int next, bool is_negated) {
  const Expression& body = repeat.parts.front();
  const auto [least, most] = repeat.count;
  int start = next;
  if (most == Count::kUnlimited) {
    start = add_node({Expression::Kind::Choice, kNoMatch, next});
    const int first = add(body, start, is_negated);
    nodes_[start].next = first;
  } else if (const int copies = most - least; copies > 0) {
    const auto first = static_cast<int>(nodes_.size());
    for (int copy = 0; copy < copies; ++copy)
      start = add_node({Expression::Kind::Choice, add(body, start, is_negated), next});
    const int size = (static_cast<int>(nodes_.size()) - first) / copies;
    for (int index = first; index < std::ssize(nodes_); ++index) {
      if (nodes_[index].family_size >= copies) continue;  // A repeat within this one has more copies.
      nodes_[index].family = first + (index - first) % size;
      nodes_[index].family_size = copies;
    }
  }
  for (int copy = 0; copy < least; ++copy) start = add(body, start, is_negated);
  return start;
}

}  // namespace trivet::regex
