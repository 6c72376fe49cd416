#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "text/grammar/interner.h"
#include "text/grammar/regex/nfa.h"

namespace trivet::regex {

/// What lies before a place in the text, as far as anchors care.
enum class Before : uint8_t { Nothing, WordCharacter, OtherCharacter };

/// Boolean formulas over the nodes of an NFA, in which a node says that the rest of the text matches from
/// there. So look-aheads and several patterns at once need no backtracking. Equal formulas get equal numbers.
class Terms {
 public:
  /// A negative term is ~node, for a single NFA node.
  using Term = int32_t;
  static constexpr Term kFalse = 0;
  static constexpr Term kTrue = 1;

  /// Keeps a reference.
  explicit Terms(const Nfa& nfa);

  static Term of_node(int node);
  Term any_of(const std::vector<Term>& terms);
  Term all_of(const std::vector<Term>& terms);
  Term negation(Term term);
  /// The parts of an any_of(), or else the term itself.
  std::vector<Term> alternatives(Term term) const;

  /// What must hold after `next` for `term` to hold before it. At the end of the text that is kTrue or
  /// kFalse.
  Term derivative(Term term, Before before, std::optional<char32_t> next);
  /// The number of parts in all formulas.
  size_t size() const { return size_; }

 private:
  enum Operator : int32_t { kAnyOf, kAllOf, kNot };

  bool is(Operator kind, Term term) const { return term >= 0 && formulas_[term].first == kind; }
  std::vector<Term> flattened(Operator kind, const std::vector<Term>& terms) const;
  Term make(Operator kind, std::vector<Term> parts);
  void drop_subsumed(std::vector<Term>& sorted) const;
  Term derivative_of_nodes(std::vector<int> work, Before before, std::optional<char32_t> next);
  Term derivative_of_look_ahead(int index, Before before, std::optional<char32_t> next);

  const Nfa& nfa_;
  Interner<std::pair<int32_t, std::vector<Term>>> formulas_;
  size_t size_ = 0;
  /// For each node, the last call of derivative_of_nodes() that met it.
  std::vector<int64_t> visits_;
  int64_t visit_ = 0;
  std::vector<int> open_look_aheads_;
};

}  // namespace trivet::regex
