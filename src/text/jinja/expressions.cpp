#include <algorithm>
#include <optional>
#include <utility>

#include "text/jinja/access.h"
#include "text/jinja/arithmetic.h"
#include "text/jinja/comparison.h"
#include "text/jinja/evaluator.h"
#include "text/jinja/filters.h"
#include "text/jinja/limits.h"
#include "text/jinja/methods.h"
#include "text/jinja/tests.h"

namespace trivet::jinja {
namespace {

using Kind = Expression::Kind;

Dict dict_of(const List& keys_and_values) {
  Dict dict;
  for (size_t i = 0; i < keys_and_values.size(); i += 2) dict.set(keys_and_values[i], keys_and_values[i + 1]);
  return dict;
}

Value look_into(const List& parts) {
  return parts.size() == 2 ? get_item(parts[0], parts[1]) : get_slice(parts[0], parts[1], parts[2], parts[3]);
}

Value with_sign(std::string_view sign, const Value& number) {
  if (!number.is_number()) number.reject("a number after a sign");
  return calculate("*", number, int64_t{sign == "-" ? -1 : 1});
}

void add_argument(const std::string& label, const Value& value, Arguments& arguments) {
  if (label.empty()) {
    arguments.positional.push_back(value);
  } else if (label == "*") {
    for (const Value& item : iterate(value)) arguments.positional.push_back(item);
    check_size(kItemBytes, arguments.positional.size());
  } else if (label == "**") {
    for (const auto& [name, item] : value.dict()) arguments.named.set(name.bytes(), item);
  } else {
    arguments.named.set(label, value);
  }
}

/// Sets `varargs`, `kwargs` and `caller` from the arguments that no parameter takes.
void set_spare_arguments(const std::vector<std::string>& parameters, const Arguments& arguments,
                         Scope& scope) {
  const auto taken = std::min(std::ssize(parameters), std::ssize(arguments.positional));
  scope.set("varargs",
            {List(arguments.positional.begin() + taken, arguments.positional.end()), ListKind::Tuple});
  spend(parameters.size() * arguments.named.size());
  Dict spare;
  for (const auto& [name, value] : arguments.named) {
    if (name.bytes() == "caller") {
      scope.set("caller", value);
    } else if (std::ranges::find(parameters, name.bytes()) == parameters.end()) {
      spare.set(name, value);
    }
  }
  scope.set("kwargs", std::move(spare));
}

/// Runs `ns.items.append(x)` or `ns.items.pop()` on a namespace's list, as Kimi K2's templates do. Nothing if
/// `method` is anything else.
std::optional<Value> change_list_in_namespace(const Expression& method, const Arguments& arguments,
                                              const Scope& scope) {
  if (method.kind != Kind::Attribute || !changes_list(method.name)) return std::nullopt;
  const Expression& member = method.operands.front();
  if (member.kind != Kind::Attribute || member.operands.front().kind != Kind::Variable) return std::nullopt;
  const Value owner = scope.get(member.operands.front().name);
  auto* space = owner.is_object() ? dynamic_cast<Namespace*>(&owner.object()) : nullptr;
  if (space == nullptr) return std::nullopt;
  Value list = space->attribute(member.name);
  Value result = change_list(list, method.name, arguments);
  space->attributes.set(member.name, std::move(list));
  return result;
}

}  // namespace

Value Evaluator::evaluate(const Expression& expression, const SharedScope& scope) {
  const Level level(depth_, kMaxRecursion);
  spend(1);
  const auto operand = [&](size_t place) { return evaluate(expression.operands[place], scope); };
  switch (expression.kind) {
    case Kind::Literal:
      break;
    case Kind::Variable:
      return scope->get(expression.name);
    case Kind::NewList:
      return evaluate_operands(expression, scope);
    case Kind::Tuple:
      return {evaluate_operands(expression, scope), ListKind::Tuple};
    case Kind::NewDict:
      return dict_of(evaluate_operands(expression, scope));
    case Kind::Attribute:
      return get_attribute(operand(0), expression.name);
    case Kind::Item:
    case Kind::Slice:
      return look_into(evaluate_operands(expression, scope));
    case Kind::Call:
    case Kind::Filter:
    case Kind::Test:
      return evaluate_call(expression, scope);
    case Kind::Not:
      return !operand(0).is_true();
    case Kind::Sign:
      return with_sign(expression.name, operand(0));
    case Kind::Logic:
    case Kind::Arithmetic:
      return evaluate_chain(expression, scope);
    case Kind::Comparison:
      return evaluate_comparison(expression, scope);
    case Kind::Conditional:
      return operand(operand(1).is_true() ? 0 : 2);
    case Kind::Capture:
      return capture(*expression.body, std::make_shared<Scope>(scope));
    case Kind::Macro:
      return define_macro(expression, scope);
  }
  return expression.value;
}

List Evaluator::evaluate_operands(const Expression& expression, const SharedScope& scope) {
  const Lease waiting_values(kItemBytes * expression.operands.size());
  List values;
  for (const Expression& operand : expression.operands) values.push_back(evaluate(operand, scope));
  return values;
}

Value Evaluator::evaluate_call(const Expression& call, const SharedScope& scope) {
  const List values = evaluate_operands(call, scope);
  Arguments arguments;
  for (size_t i = 1; i < values.size(); ++i) add_argument(call.labels[i], values[i], arguments);
  const Lease waiting_arguments(kItemBytes * (values.size() + arguments.positional.size()));
  if (call.kind == Kind::Filter) return apply_filter(call.name, values.front(), arguments);
  if (call.kind == Kind::Test) return apply_test(call.name, values.front(), arguments);
  if (std::optional<Value> result = change_list_in_namespace(call.operands.front(), arguments, *scope))
    return *std::move(result);
  return values.front().object().call(arguments);
}

Value Evaluator::evaluate_chain(const Expression& chain, const SharedScope& scope) {
  Value result = evaluate(chain.operands.front(), scope);
  for (size_t i = 1; i < chain.operands.size(); ++i) {
    const bool is_logic = chain.kind == Kind::Logic;
    if (is_logic && result.is_true() == (chain.labels[i] == "or")) break;
    const Value operand = evaluate(chain.operands[i], scope);
    result = is_logic ? operand : calculate(chain.labels[i], result, operand);
  }
  return result;
}

bool Evaluator::evaluate_comparison(const Expression& chain, const SharedScope& scope) {
  Value left = evaluate(chain.operands.front(), scope);
  for (size_t i = 1; i < chain.operands.size(); ++i) {
    Value right = evaluate(chain.operands[i], scope);
    if (!compare(chain.labels[i], left, right)) return false;
    left = std::move(right);
  }
  return true;
}

Value Evaluator::define_macro(const Expression& macro, const SharedScope& scope) {
  // The scope will hold the macro, so the macro must not hold the scope.
  return make_function([this, &macro, home = std::weak_ptr(scope)](const Arguments& arguments) {
    if (home.expired()) fail("the macro '{}' is called after the end of its block", macro.name);
    return call_macro(macro, home.lock(), arguments);
  });
}

Value Evaluator::call_macro(const Expression& macro, const SharedScope& home, const Arguments& arguments) {
  count_step();
  const auto scope = std::make_shared<Scope>(home);
  set_spare_arguments(macro.labels, arguments, *scope);
  for (size_t i = 0; i < macro.labels.size(); ++i) {
    const std::string& name = macro.labels[i];
    const Value* given =
        i < arguments.positional.size() ? &arguments.positional[i] : arguments.named.find(name);
    scope->set(name, given != nullptr ? *given : evaluate(macro.operands[i], scope));
  }
  return capture(*macro.body, scope);
}

}  // namespace trivet::jinja
