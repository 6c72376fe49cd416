#pragma once

#include <cstdint>
#include <vector>

#include "text/grammar/regex/pattern.h"

namespace trivet::regex {

/// Thompson's automaton for any number of patterns, with a copy of the body for each count of a repeat.
class Nfa {
 public:
  static constexpr int kMatch = 0;
  static constexpr int kNoMatch = 1;

  struct Node {
    /// Choice goes on with both `next` and `other`. A look-ahead's own automaton starts at `other`.
    Expression::Kind kind;
    int next = kNoMatch;
    int other = kNoMatch;
    const CodePoints* characters = nullptr;
    /// The same place in the optional copies of a repeat's body has the same family, or else it is -1. Of two
    /// such nodes the higher has more repeats left, so it matches all that the lower does.
    int family = -1;
    int family_size = 1;
  };

  /// The node from which the pattern is found anywhere in the text. It points into the pattern. An opaque
  /// part is read in the way that lets the condition hold more often.
  int add(const Condition& condition);

  const std::vector<Node>& nodes() const { return nodes_; }

 private:
  int add(const Expression& expression, int next, bool is_negated);
  int add_repeat(const Expression& repeat, int next, bool is_negated);
  int add_node(Node node);

  std::vector<Node> nodes_{{Expression::Kind::Choice}, {Expression::Kind::Choice}};
};

}  // namespace trivet::regex
