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
    /// Nodes at the same position in the optional copies of a repeat's body share a family; otherwise it is
    /// -1. Within a family, a higher node has more repeats left, so it matches all that a lower one does.
    int family = -1;
    int family_size = 1;
  };

  /// Adds a pattern, and returns the node that searches for it anywhere in the text. The nodes point into the
  /// pattern. An opaque part is approximated so that the condition holds more often, never less.
  int add(const Condition& condition);

  const std::vector<Node>& nodes() const { return nodes_; }

 private:
  int add(const Expression& expression, int next, bool is_negated);
  int add_repeat(const Expression& repeat, int next, bool is_negated);
  int add_node(Node node);

  std::vector<Node> nodes_{{Expression::Kind::Choice}, {Expression::Kind::Choice}};
};

}  // namespace trivet::regex
