#include "text/jinja/tests.h"

#include <array>
#include <utility>

#include "base/fail.h"
#include "text/jinja/arithmetic.h"
#include "text/jinja/comparison.h"
#include "text/jinja/methods.h"
#include "text/jinja/object.h"
#include "text/jinja/printing.h"

namespace trivet::jinja {
namespace {

bool leaves(const Value& value, const Value& divisor, int64_t remainder) {
  return equal(calculate("%", value, divisor), remainder);
}

bool passes_method(const Value& value, std::string_view method) {
  return find_method(to_text(value), method).object().call({}).is_true();
}

/// An undefined value loops and counts as an empty one.
bool is_iterable(const Value& v) { return v.is_text() || v.is_list() || v.is_dict() || v.is_undefined(); }

/// Python's `is`. Here equal values of one type are always the same.
bool is_same(const Value& left, const Value& right) {
  return left.type_name() == right.type_name() && equal(left, right);
}

struct Property {
  std::string_view name;
  bool (*holds)(const Value&);
};

constexpr auto kProperties = std::to_array<Property>({
    {"boolean", [](const Value& v) { return v.is_bool(); }},
    {"callable",
     [](const Value& v) { return v.is_undefined() || (v.is_object() && v.object().is_callable()); }},
    {"defined", [](const Value& v) { return !v.is_undefined(); }},
    {"escaped", [](const Value& v) { return v.is_markup(); }},
    {"even", [](const Value& v) { return leaves(v, int64_t{2}, 0); }},
    {"false", [](const Value& v) { return is_same(v, false); }},
    {"float", [](const Value& v) { return v.is_real(); }},
    {"integer", [](const Value& v) { return v.is_integer() && !v.is_bool(); }},
    {"iterable", is_iterable},
    {"lower", [](const Value& v) { return passes_method(v, "islower"); }},
    {"mapping", [](const Value& v) { return v.is_dict(); }},
    {"none", [](const Value& v) { return v.is_none(); }},
    {"number", [](const Value& v) { return v.is_number(); }},
    {"odd", [](const Value& v) { return leaves(v, int64_t{2}, 1); }},
    {"sequence", [](const Value& v) { return is_iterable(v) && !v.is_list(ListKind::Iterator); }},
    {"string", [](const Value& v) { return v.is_text(); }},
    {"true", [](const Value& v) { return is_same(v, true); }},
    {"undefined", [](const Value& v) { return v.is_undefined(); }},
    {"upper", [](const Value& v) { return passes_method(v, "isupper"); }},
});

/// A test's name, and its operator, which is a name for it too.
constexpr auto kComparisons =
    std::to_array<std::pair<std::string_view, std::string_view>>({{"eq", "=="},
                                                                  {"equalto", "=="},
                                                                  {"ne", "!="},
                                                                  {"lt", "<"},
                                                                  {"lessthan", "<"},
                                                                  {"le", "<="},
                                                                  {"gt", ">"},
                                                                  {"greaterthan", ">"},
                                                                  {"ge", ">="},
                                                                  {"in", "in"}});

}  // namespace

bool apply_test(std::string_view name, const Value& subject, const Arguments& arguments) {
  for (const Property& property : kProperties) {
    if (name != property.name) continue;
    arguments.bind();
    return property.holds(subject);
  }
  for (const auto& [word, operation] : kComparisons) {
    if (name == word || name == operation) return compare(operation, subject, arguments.only("other"));
  }
  if (name == "sameas") return is_same(subject, arguments.only("other"));
  if (name == "divisibleby") return leaves(subject, arguments.only("num"), 0);
  fail("the test '{}' is not supported", name);
}

}  // namespace trivet::jinja
