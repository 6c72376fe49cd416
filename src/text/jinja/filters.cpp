#include "text/jinja/filters.h"

#include "base/fail.h"
#include "base/work_budget.h"

namespace trivet::jinja {
namespace {

Value or_default(const Value& subject, const Arguments& arguments) {
  const auto [fallback, also_if_false] = arguments.bind("default_value", "boolean");
  if (also_if_false.is_true() ? subject.is_true() : !subject.is_undefined()) return subject;
  return fallback.is_given() ? fallback : Value("");
}

}  // namespace

Value apply_filter(std::string_view name, const Value& subject, const Arguments& arguments) {
  spend(1 + arguments.positional.size() + arguments.named.size());
  if (name == "default" || name == "d") return or_default(subject, arguments);
  for (const auto table : {text_filters(), list_filters(), number_filters()}) {
    if (const Builtin filter = find_builtin(table, name)) return filter(subject, arguments);
  }
  fail("the filter '{}' is not supported", name);
}

}  // namespace trivet::jinja
