#include "text/jinja/methods.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/fail.h"
#include "text/jinja/comparison.h"
#include "text/jinja/object.h"
#include "text/jinja/string_methods.h"

namespace trivet::jinja {
namespace {

Value get(const Value& dict, const Arguments& arguments) {
  const auto [key, fallback] = arguments.bind("key", "default");
  if (const Value* entry = dict.dict().find(key)) return *entry;
  return fallback.is_given() ? fallback : Value::none();
}

Value keys(const Value& dict) { return dict.dict().keys(); }
Value items(const Value& dict) { return dict.dict().items(); }
Value copy(const Value& subject) { return subject; }

Value values(const Value& dict) {
  List result;
  for (const auto& entry : dict.dict()) result.push_back(entry.second);
  return result;
}

Value count(const Value& list, const Arguments& arguments) {
  const Value wanted = arguments.only("value");
  return int64_t{std::ranges::count_if(list.list(), [&](const Value& item) { return equal(item, wanted); })};
}

Value index(const Value& list, const Arguments& arguments) {
  const Value wanted = arguments.only("value");
  const auto found =
      std::ranges::find_if(list.list(), [&](const Value& item) { return equal(item, wanted); });
  if (found == list.list().end()) fail("the value is not in the list");
  return int64_t{found - list.list().begin()};
}

constexpr auto kDictMethods = std::to_array<NamedBuiltin>({{"copy", plain<copy>},
                                                           {"get", get},
                                                           {"items", plain<items>},
                                                           {"keys", plain<keys>},
                                                           {"values", plain<values>}});
constexpr auto kListMethods =
    std::to_array<NamedBuiltin>({{"copy", plain<copy>}, {"count", count}, {"index", index}});

constexpr auto kDictChangers =
    std::to_array<std::string_view>({"clear", "pop", "popitem", "setdefault", "update"});
constexpr auto kListChangers = std::to_array<std::string_view>(
    {"append", "clear", "extend", "insert", "pop", "remove", "reverse", "sort"});

Value find_in(std::span<const NamedBuiltin> methods, std::span<const std::string_view> changers,
              const Value& subject, std::string_view name) {
  if (const Builtin method = find_builtin(methods, name)) return make_method(subject, method);
  if (std::find(changers.begin(), changers.end(), name) == changers.end()) return {};
  return Value::undefined(
      fmt::format("'{}' would change {}, which a template may not do", name, subject.type_name()));
}

}  // namespace

Value find_method(const Value& subject, std::string_view name) {
  if (subject.is_dict()) return find_in(kDictMethods, kDictChangers, subject, name);
  if (subject.is_list()) return find_in(kListMethods, kListChangers, subject, name);
  return subject.is_text() ? find_in(string_methods(), {}, subject, name) : Value();
}

bool changes_list(std::string_view method) { return method == "append" || method == "pop"; }

Value change_list(Value& list, std::string_view method, const Arguments& arguments) {
  List items = list.list();
  Value result = Value::none();
  if (method == "append") {
    items.push_back(arguments.only("object"));
  } else {
    const int64_t given = arguments.only("index").given_or(int64_t{-1}).integer();
    const int64_t place = given < 0 ? given + std::ssize(items) : given;
    if (place < 0 || place >= std::ssize(items)) fail("the list has no item {} to pop", given);
    result = items[place];
    items.erase(items.begin() + place);
  }
  list = std::move(items);
  return result;
}

}  // namespace trivet::jinja
