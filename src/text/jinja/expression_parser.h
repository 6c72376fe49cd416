#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "text/jinja/lexer.h"
#include "text/jinja/syntax.h"

namespace trivet::jinja {

/// Walks over a template's lexemes, and parses the expressions among them with jinja2's precedence.
class ExpressionParser {
 public:
  explicit ExpressionParser(std::vector<Lexeme> lexemes) : lexemes_(std::move(lexemes)) {}

  const Lexeme& peek(size_t ahead = 0) const;
  const Lexeme& next();
  /// Whether that name or symbol stands there.
  bool at(std::string_view spelling, size_t ahead = 0) const;
  bool accept(std::string_view spelling);
  void expect(std::string_view spelling);
  std::string name();
  [[noreturn]] void fail_expecting(std::string_view wanted) const;

  /// Whether an item follows in a list with commas that `close` ends. Takes the comma, or `close`.
  bool has_item(std::string_view close, bool is_first);

  Expression expression();
  /// An expression with no `if` after it, since that belongs to the tag.
  Expression disjunction();
  /// One `item`, or several with commas between them.
  Expression tuple(Expression (ExpressionParser::*item)() = &ExpressionParser::expression);
  /// What may be assigned to.
  Expression target();
  /// A filter's name and arguments.
  Expression filter(Expression subject);

 private:
  using Rule = Expression (ExpressionParser::*)();

  Expression chain(Expression::Kind kind, std::initializer_list<std::string_view> operators, Rule operand);
  Expression conjunction();
  Expression negation();
  Expression comparison();
  Expression sum();
  Expression concatenation();
  Expression product();
  Expression power();
  Expression filtered();
  Expression signed_term();
  Expression term();
  Expression primary();
  Expression word();
  Expression collection();
  Expression subscript(Expression subject);
  Expression test(Expression subject);
  Expression with_arguments(Expression call);

  std::vector<Lexeme> lexemes_;
  size_t place_ = 0;
  int depth_ = 0;
};

}  // namespace trivet::jinja
