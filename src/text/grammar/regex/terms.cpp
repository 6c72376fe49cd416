#include "text/grammar/regex/terms.h"

#include <algorithm>
#include <set>

#include "base/fail.h"
#include "base/work_budget.h"

namespace trivet::regex {
namespace {

constexpr size_t kMaxLookAheadsInARow = 64;

bool anchor_holds(Expression::Kind anchor, Before before, std::optional<char32_t> next) {
  if (anchor == Expression::Kind::Start) return before == Before::Nothing;
  if (anchor == Expression::Kind::End) return !next;
  const bool is_boundary =
      (before == Before::WordCharacter) != (next && ascii_word_characters().contains(*next));
  return is_boundary == (anchor == Expression::Kind::WordBoundary);
}

}  // namespace

Terms::Terms(const Nfa& nfa) : nfa_(nfa) {
  formulas_.intern({kAnyOf, {}});  // kFalse
  formulas_.intern({kAllOf, {}});  // kTrue
}

Terms::Term Terms::of_node(int node) {
  if (node == Nfa::kMatch) return kTrue;
  return node == Nfa::kNoMatch ? kFalse : ~node;
}

std::vector<Terms::Term> Terms::alternatives(Term term) const {
  return is(kAnyOf, term) ? formulas_[term].second : std::vector{term};
}

std::vector<Terms::Term> Terms::flattened(Operator kind, const std::vector<Term>& terms) const {
  std::vector<Term> parts;
  for (const Term term : terms) {
    if (is(kind, term)) {
      parts.insert(parts.end(), formulas_[term].second.begin(), formulas_[term].second.end());
    } else {
      parts.push_back(term);
    }
  }
  spend(1 + parts.size());
  std::ranges::sort(parts);
  parts.erase(std::unique(parts.begin(), parts.end()), parts.end());
  return parts;
}

Terms::Term Terms::make(Operator kind, std::vector<Term> parts) {
  if (kind != kNot && parts.size() == 1) return parts.front();
  const int32_t known = formulas_.size();
  const Term term = formulas_.intern({kind, std::move(parts)});
  if (term == known) size_ += formulas_[term].second.size();
  return term;
}

/// This keeps states few and small for patterns such as (\w+\s?){1,200}, whose count is ambiguous.
void Terms::drop_subsumed(std::vector<Term>& sorted) const {
  std::set<int> families;
  std::vector<Term> kept;
  for (const Term term : sorted) {  // The highest nodes come first.
    const int family = term < 0 ? nfa_.nodes()[~term].family : -1;
    if (family < 0 || families.insert(family).second) kept.push_back(term);
  }
  sorted = std::move(kept);
}

Terms::Term Terms::any_of(const std::vector<Term>& terms) {
  std::vector<Term> parts = flattened(kAnyOf, terms);
  if (std::ranges::binary_search(parts, kTrue)) return kTrue;
  drop_subsumed(parts);
  return make(kAnyOf, std::move(parts));
}

Terms::Term Terms::all_of(const std::vector<Term>& terms) {
  std::vector<Term> parts = flattened(kAllOf, terms);
  if (std::ranges::binary_search(parts, kFalse)) return kFalse;
  // Distribute over nested alternatives, or formulas would get deeper with each character.
  const auto is_nested = [&](Term part) { return is(kAnyOf, part) && formulas_[part].second.back() >= 0; };
  const auto nested = std::ranges::find_if(parts, is_nested);
  if (nested == parts.end()) return make(kAllOf, std::move(parts));
  std::vector<Term> products;
  for (const Term alternative : alternatives(*nested)) {
    *nested = alternative;
    products.push_back(all_of(parts));
  }
  return any_of(products);
}

Terms::Term Terms::negation(Term term) {
  if (term == kTrue || term == kFalse) return term == kTrue ? kFalse : kTrue;
  return is(kNot, term) ? formulas_[term].second.front() : make(kNot, {term});
}

Terms::Term Terms::derivative(Term term, Before before, std::optional<char32_t> next) {
  if (term < 0) return derivative_of_nodes({~term}, before, next);
  const auto& [kind, parts] = formulas_[term];
  if (kind == kNot) return negation(derivative(parts.front(), before, next));
  std::vector<Term> derivatives;
  std::vector<int> nodes;
  for (const Term part : parts) {
    if (kind == kAnyOf && part < 0) {
      nodes.push_back(~part);
      continue;
    }
    derivatives.push_back(derivative(part, before, next));
    if (kind == kAllOf && derivatives.back() == kFalse) return kFalse;
  }
  if (kind == kAllOf) return all_of(derivatives);
  derivatives.push_back(derivative_of_nodes(std::move(nodes), before, next));
  return derivatives.size() == 1 ? derivatives.front() : any_of(derivatives);
}

Terms::Term Terms::derivative_of_nodes(std::vector<int> work, Before before, std::optional<char32_t> next) {
  using Kind = Expression::Kind;
  visits_.resize(nfa_.nodes().size());
  ++visit_;
  std::vector<Term> found;
  std::vector<int> look_aheads;
  while (!work.empty()) {
    const int index = work.back();
    work.pop_back();
    spend(1);
    if (index == Nfa::kMatch) return kTrue;
    if (index == Nfa::kNoMatch || std::exchange(visits_[index], visit_) == visit_) continue;
    const Nfa::Node& node = nfa_.nodes()[index];
    if (node.kind == Kind::Character) {
      if (next && node.characters->contains(*next)) found.push_back(of_node(node.next));
    } else if (node.kind == Kind::Choice) {
      work.insert(work.end(), {node.next, node.other});
    } else if (node.kind == Kind::LookAhead || node.kind == Kind::NegativeLookAhead) {
      look_aheads.push_back(index);  // For later, since following it uses `visits_` too.
    } else if (anchor_holds(node.kind, before, next)) {
      work.push_back(node.next);
    }
  }
  for (const int index : look_aheads) found.push_back(derivative_of_look_ahead(index, before, next));
  return found.empty() ? kFalse : any_of(found);
}

Terms::Term Terms::derivative_of_look_ahead(int index, Before before, std::optional<char32_t> next) {
  // A loop that comes back without reading a character finds nothing new.
  if (std::ranges::count(open_look_aheads_, index) > 0) return kFalse;
  if (open_look_aheads_.size() == kMaxLookAheadsInARow)
    fail("a 'pattern' has more than {} look-aheads in a row", kMaxLookAheadsInARow);
  const Nfa::Node& node = nfa_.nodes()[index];
  open_look_aheads_.push_back(index);
  const Term ahead = derivative_of_nodes({node.other}, before, next);
  const Term rest = derivative_of_nodes({node.next}, before, next);
  open_look_aheads_.pop_back();
  return all_of({node.kind == Expression::Kind::LookAhead ? ahead : negation(ahead), rest});
}

}  // namespace trivet::regex
