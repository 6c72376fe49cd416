#include "text/jinja/parser.h"

#include <algorithm>
#include <utility>

#include "text/jinja/expression_parser.h"
#include "text/jinja/limits.h"

namespace trivet::jinja {
namespace {

using Kind = Expression::Kind;
using Action = decltype(Statement::action);

/// Parses tags. Each rule starts after its tag's name, and stops before the last tag's "%}".
class Parser {
 public:
  explicit Parser(std::vector<Lexeme> lexemes) : input_(std::move(lexemes)) {}

  int line() const { return input_.peek().line; }

  /// The statements up to one of the tags in `ends`, whose name is left to read. With none, all of them.
  Block block(std::initializer_list<std::string_view> ends) {
    const Level level(depth_, kMaxNesting);
    Block statements;
    while (input_.peek().kind != Lexeme::Kind::End) {
      if (input_.at("{%") && std::ranges::find(ends, input_.peek(1).spelling) != ends.end()) {
        input_.next();
        return statements;
      }
      statements.push_back({line(), action()});
    }
    if (ends.size() != 0) input_.fail_expecting(fmt::format("'{}'", *std::prev(ends.end())));
    return statements;
  }

 private:
  Action action() {
    if (input_.peek().kind == Lexeme::Kind::Text) return Output{{.value = input_.next().value}};
    const bool is_output = input_.next().spelling == "{{";
    Action result = is_output ? Output{input_.tuple()} : tag(input_.name());
    input_.expect(is_output ? "}}" : "%}");
    return result;
  }

  Action tag(const std::string& name) {
    if (name == "if") return if_tag();
    if (name == "for") return for_tag();
    if (name == "set") return set_tag();
    if (name == "macro") return macro_tag();
    if (name == "call") return call_tag();
    if (name == "with") return with_tag();
    if (name == "filter") return Output{capture("endfilter", true)};
    // transformers' mark on the assistant's text, which only training needs.
    if (name == "generation") return Output{capture("endgeneration", false)};
    if (name != "break" && name != "continue") fail("the tag '{}' is out of place or not supported", name);
    if (!in_loop_) fail("'{}' is outside a loop", name);
    return name == "break" ? Flow::Break : Flow::Continue;
  }

  /// Ends the tag, and reads the block that follows it.
  Block body(std::initializer_list<std::string_view> ends, bool in_loop) {
    input_.accept(":");
    input_.expect("%}");
    const bool was_in_loop = std::exchange(in_loop_, in_loop);
    Block statements = block(ends);
    in_loop_ = was_in_loop;
    return statements;
  }

  Block closed_body(std::string_view end, bool in_loop) {
    Block statements = body({end}, in_loop);
    input_.expect(end);
    return statements;
  }

  If if_tag() {
    If result;
    for (bool more = true; more; more = input_.accept("elif")) {
      result.branches.push_back({input_.tuple(), body({"elif", "else", "endif"}, in_loop_)});
    }
    if (input_.accept("else")) result.branches.push_back({{.value = true}, body({"endif"}, in_loop_)});
    input_.expect("endif");
    return result;
  }

  For for_tag() {
    For result{.target = input_.tuple(&ExpressionParser::target)};
    input_.expect("in");
    result.items = input_.tuple(&ExpressionParser::disjunction);
    if (input_.accept("if")) result.condition = input_.expression();
    if (input_.at("recursive")) fail("recursive loops are not supported");
    result.body = body({"else", "endfor"}, true);
    if (input_.accept("else")) result.otherwise = body({"endfor"}, in_loop_);
    input_.expect("endfor");
    return result;
  }

  Assignment set_tag() {
    Expression target = input_.tuple(&ExpressionParser::target);
    return {std::move(target), input_.accept("=") ? input_.tuple() : capture("endset", input_.accept("|"))};
  }

  With with_tag() {
    With result;
    while (!input_.at("%}")) {
      if (!result.assignments.empty()) input_.expect(",");
      Expression target = input_.target();
      input_.expect("=");
      result.assignments.push_back({std::move(target), input_.expression()});
    }
    result.body = closed_body("endwith", in_loop_);
    return result;
  }

  /// The output of the tag's block, through the filters that the tag names.
  Expression capture(std::string_view end, bool has_filter) {
    const auto statements = std::make_shared<Block>();
    Expression result{.kind = Kind::Capture, .body = statements};
    for (; has_filter; has_filter = input_.accept("|")) result = input_.filter(std::move(result));
    *statements = closed_body(end, false);
    return result;
  }

  Expression signature(std::string name) {
    Expression macro{.kind = Kind::Macro, .name = std::move(name)};
    if (!input_.accept("(")) return macro;
    while (input_.has_item(")", macro.operands.empty())) {
      const std::string parameter = input_.name();
      const Expression absent{.value =
                                  Value::undefined(fmt::format("the argument '{}' is not given", parameter))};
      macro.add(input_.accept("=") ? input_.expression() : absent, parameter);
    }
    return macro;
  }

  Assignment macro_tag() {
    Expression macro = signature(input_.name());
    macro.body = std::make_shared<Block>(closed_body("endmacro", false));
    return {{.kind = Kind::Variable, .name = macro.name}, std::move(macro)};
  }

  Output call_tag() {
    Expression caller = signature("caller");
    Expression call = input_.expression();
    if (call.kind != Kind::Call) fail("'call' needs a macro's call");
    caller.body = std::make_shared<Block>(closed_body("endcall", false));
    call.add(std::move(caller), "caller");
    return {std::move(call)};
  }

  ExpressionParser input_;
  int depth_ = 0;
  bool in_loop_ = false;
};

}  // namespace

Block parse(std::string_view source) {
  Parser parser(lex(source));
  try {
    return parser.block({});
  } catch (const Error& error) {
    fail("line {}: {}", parser.line(), error.what());
  }
}

}  // namespace trivet::jinja
