#include "text/jinja/expression_parser.h"

#include <algorithm>
#include <utility>

#include "text/jinja/limits.h"

namespace trivet::jinja {
namespace {

using Kind = Expression::Kind;

Expression literal(Value value) { return {.value = std::move(value)}; }

Expression around(Kind kind, Expression subject, std::string name = "") {
  Expression result{.kind = kind, .name = std::move(name)};
  result.add(std::move(subject));
  return result;
}

bool is_string(const Lexeme& lexeme) {
  return lexeme.kind == Lexeme::Kind::Literal && lexeme.value.is_text();
}

}  // namespace

const Lexeme& ExpressionParser::peek(size_t ahead) const {
  return lexemes_[std::min(place_ + ahead, lexemes_.size() - 1)];
}

const Lexeme& ExpressionParser::next() {
  const Lexeme& lexeme = peek();
  ++place_;
  return lexeme;
}

bool ExpressionParser::at(std::string_view spelling, size_t ahead) const {
  return peek(ahead).spelling == spelling;
}

bool ExpressionParser::accept(std::string_view spelling) {
  if (!at(spelling)) return false;
  next();
  return true;
}

void ExpressionParser::expect(std::string_view spelling) {
  if (!accept(spelling)) fail_expecting(fmt::format("'{}'", spelling));
}

std::string ExpressionParser::name() {
  if (peek().kind != Lexeme::Kind::Name) fail_expecting("a name");
  return next().spelling;
}

void ExpressionParser::fail_expecting(std::string_view wanted) const {
  if (peek().kind == Lexeme::Kind::End) fail("expected {}, but the template ends", wanted);
  const std::string found =
      peek().spelling.empty() ? std::string(peek().value.type_name()) : "'" + peek().spelling + "'";
  fail("expected {}, but found {}", wanted, found);
}

bool ExpressionParser::has_item(std::string_view close, bool is_first) {
  if (!is_first && !accept(",")) {
    expect(close);
    return false;
  }
  return !accept(close);
}

Expression ExpressionParser::tuple(Rule item) {
  Expression first = (this->*item)();
  if (!at(",")) return first;
  Expression result = around(Kind::Tuple, std::move(first));
  while (accept(",") && !at(")") && !at("}}") && !at("%}")) result.add((this->*item)());
  return result;
}

Expression ExpressionParser::target() {
  const Level level(depth_, kMaxNesting);
  if (accept("(")) {
    Expression inner = tuple(&ExpressionParser::target);
    expect(")");
    return inner;
  }
  Expression variable{.kind = Kind::Variable, .name = name()};
  return accept(".") ? around(Kind::Attribute, std::move(variable), name()) : variable;
}

Expression ExpressionParser::expression() {
  const Level level(depth_, kMaxNesting);
  Expression result = disjunction();
  while (accept("if")) {
    result = around(Kind::Conditional, std::move(result));
    result.add(disjunction());
    result.add(accept("else") ? expression()
                              : literal(Value::undefined("an 'if' was false and has no 'else'")));
  }
  return result;
}

/// Operands of one precedence are kept side by side, so that a long sum makes no deep tree.
Expression ExpressionParser::chain(Kind kind, std::initializer_list<std::string_view> operators,
                                   Rule operand) {
  const auto take_operator = [&]() -> std::string {
    if (kind == Kind::Comparison && at("not") && at("in", 1)) {
      place_ += 2;
      return "not in";
    }
    return std::ranges::find(operators, peek().spelling) != operators.end() ? next().spelling : "";
  };
  Expression result = (this->*operand)();
  std::string operation = take_operator();
  if (!operation.empty()) result = around(kind, std::move(result));
  for (; !operation.empty(); operation = take_operator()) result.add((this->*operand)(), operation);
  return result;
}

Expression ExpressionParser::disjunction() {
  return chain(Kind::Logic, {"or"}, &ExpressionParser::conjunction);
}
Expression ExpressionParser::conjunction() {
  return chain(Kind::Logic, {"and"}, &ExpressionParser::negation);
}

Expression ExpressionParser::negation() {
  if (!accept("not")) return comparison();
  const Level level(depth_, kMaxNesting);
  return around(Kind::Not, negation());
}

Expression ExpressionParser::comparison() {
  return chain(Kind::Comparison, {"==", "!=", "<", "<=", ">", ">=", "in"}, &ExpressionParser::sum);
}

Expression ExpressionParser::sum() {
  return chain(Kind::Arithmetic, {"+", "-"}, &ExpressionParser::concatenation);
}
Expression ExpressionParser::concatenation() {
  return chain(Kind::Arithmetic, {"~"}, &ExpressionParser::product);
}
Expression ExpressionParser::product() {
  return chain(Kind::Arithmetic, {"*", "/", "//", "%"}, &ExpressionParser::power);
}
Expression ExpressionParser::power() { return chain(Kind::Arithmetic, {"**"}, &ExpressionParser::filtered); }

Expression ExpressionParser::filtered() {
  Expression result = signed_term();
  while (at("|") || at("is")) {
    result = next().spelling == "|" ? filter(std::move(result)) : test(std::move(result));
  }
  return result;
}

Expression ExpressionParser::signed_term() {
  if (!at("-") && !at("+")) return term();
  const Level level(depth_, kMaxNesting);
  std::string sign = next().spelling;
  return around(Kind::Sign, signed_term(), std::move(sign));
}

Expression ExpressionParser::term() {
  Expression result = primary();
  while (true) {
    if (accept("[")) {
      result = subscript(std::move(result));
    } else if (at("(")) {
      result = with_arguments(around(Kind::Call, std::move(result)));
    } else if (!accept(".")) {
      return result;
    } else if (peek().value.is_integer()) {
      result = around(Kind::Item, std::move(result));
      result.add(literal(next().value));
    } else {
      result = around(Kind::Attribute, std::move(result), name());
    }
  }
}

Expression ExpressionParser::primary() {
  if (peek().kind == Lexeme::Kind::Name) return word();
  if (is_string(peek())) {
    MarkedText text;
    while (is_string(peek())) text.append(next().value.text());
    return literal(std::move(text));
  }
  if (peek().kind == Lexeme::Kind::Literal) return literal(next().value);
  return collection();
}

Expression ExpressionParser::word() {
  std::string word = name();
  if (word == "true" || word == "True") return literal(true);
  if (word == "false" || word == "False") return literal(false);
  if (word == "none" || word == "None") return literal(Value::none());
  return {.kind = Kind::Variable, .name = std::move(word)};
}

Expression ExpressionParser::collection() {
  if (accept("(")) {
    Expression inner = at(")") ? Expression{.kind = Kind::Tuple} : tuple();
    expect(")");
    return inner;
  }
  if (!at("[") && !at("{")) fail_expecting("a value");
  const bool is_list = next().spelling == "[";
  Expression result{.kind = is_list ? Kind::NewList : Kind::NewDict};
  while (has_item(is_list ? "]" : "}", result.operands.empty())) {
    result.add(expression());
    if (is_list) continue;
    expect(":");
    result.add(expression());
  }
  return result;
}

Expression ExpressionParser::subscript(Expression subject) {
  const auto bound = [&] { return at(":") || at("]") ? Expression() : expression(); };
  if (at("]")) fail_expecting("an index");
  Expression result = around(Kind::Item, std::move(subject));
  result.add(bound());
  if (accept(":")) {
    result.kind = Kind::Slice;
    result.add(bound());
    result.add(accept(":") ? bound() : Expression());
  }
  expect("]");
  return result;
}

Expression ExpressionParser::filter(Expression subject) {
  Expression result = around(Kind::Filter, std::move(subject), name());
  return at("(") ? with_arguments(std::move(result)) : std::move(result);
}

Expression ExpressionParser::test(Expression subject) {
  const bool negated = accept("not");
  Expression result = around(Kind::Test, std::move(subject), name());
  const bool at_keyword = at("else") || at("or") || at("and") || at("if");
  const bool at_value =
      peek().kind == Lexeme::Kind::Name || peek().kind == Lexeme::Kind::Literal || at("[") || at("{");
  if (at("(")) {
    result = with_arguments(std::move(result));
  } else if (at_value && !at_keyword) {
    result.add(term());
  }
  return negated ? around(Kind::Not, std::move(result)) : std::move(result);
}

Expression ExpressionParser::with_arguments(Expression call) {
  expect("(");
  while (has_item(")", call.operands.size() == 1)) {
    std::string label;
    if (at("*") || at("**")) {
      label = next().spelling;
    } else if (at("=", 1)) {
      label = name();
      next();
    }
    call.add(expression(), std::move(label));
  }
  return call;
}

}  // namespace trivet::jinja
