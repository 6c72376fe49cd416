#include "text/grammar/regex/pattern.h"

#include <algorithm>
#include <utility>

#include "base/work_budget.h"
#include "text/strings/utf8.h"

namespace trivet::regex {
namespace {

bool has_opaque_part(const Expression& tree) {
  return tree.kind == Expression::Kind::Opaque || std::ranges::any_of(tree.parts, has_opaque_part);
}

Expression literal_expression(std::string_view text) {
  spend(16 * (1 + text.size()));
  Expression sequence;
  while (!text.empty()) {
    const Utf8Character character = first_character(text);
    sequence.parts.push_back(Expression::character({character.code, character.code}));
    text.remove_prefix(character.size);
  }
  return sequence;
}

}  // namespace

std::shared_ptr<const Pattern> Pattern::read(std::string_view source) {
  std::optional<Expression> tree = parse(source);
  if (!tree) tree = Expression::around(Expression::Kind::Opaque, Expression::any_text());
  std::unique_ptr<Pcre> exact = has_opaque_part(*tree) ? std::make_unique<Pcre>(source) : nullptr;
  return std::make_shared<const Pattern>(Pattern{std::string(source), std::move(*tree), std::move(exact)});
}

std::shared_ptr<const Pattern> Pattern::one_of(const std::vector<std::string>& texts) {
  Expression choice{Expression::Kind::Choice};
  for (const std::string& text : texts) choice.parts.push_back(literal_expression(text));
  Expression whole = Expression::around(Expression::Kind::Sequence, {Expression::Kind::Start});
  whole.parts.push_back(std::move(choice));
  whole.parts.push_back({Expression::Kind::End});
  return std::make_shared<const Pattern>(Pattern{.tree = std::move(whole)});
}

std::shared_ptr<const Pattern> Pattern::containing(std::string_view text) {
  return std::make_shared<const Pattern>(Pattern{.tree = literal_expression(text)});
}

}  // namespace trivet::regex
