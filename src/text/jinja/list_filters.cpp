#include <algorithm>
#include <array>
#include <utility>

#include "base/fail.h"
#include "text/jinja/access.h"
#include "text/jinja/arithmetic.h"
#include "text/jinja/comparison.h"
#include "text/jinja/conversion.h"
#include "text/jinja/filters.h"
#include "text/jinja/limits.h"
#include "text/jinja/printing.h"
#include "text/jinja/strings.h"
#include "text/jinja/tests.h"

namespace trivet::jinja {
namespace {

/// Follows a path such as "function.name" or "0". With no path, the item itself.
Value follow(Value item, const Value& path) {
  if (!path.is_text()) return path.is_integer() ? get_item(item, path) : item;
  for (const Value& step : split(path.text(), Value("."), -1, Side::Left)) {
    item = get_item(item, parse_integer(step.bytes(), 10).given_or(step));
  }
  return item;
}

/// The key by which items are sorted and compared.
struct Key {
  Value path;
  Value case_sensitive;

  Value operator()(const Value& item) const {
    const Value key = follow(item, path);
    return key.is_text() && !case_sensitive.is_true() ? to_lower(key.text()) : key;
  }
};

List sorted(List items, const Key& key, bool descending) {
  std::stable_sort(items.begin(), items.end(), [&](const Value& a, const Value& b) {
    const Value first = key(descending ? b : a);
    const Value second = key(descending ? a : b);
    return !equal(first, second) && less(first, second);
  });
  return items;
}

/// Takes the first positional argument out.
Value shift(Arguments& arguments) {
  spend(arguments.positional.size() + arguments.named.size());
  if (arguments.positional.empty()) fail("the filter needs another argument");
  Value first = arguments.positional.front();
  arguments.positional.erase(arguments.positional.begin());
  return first;
}

/// The filters that give iterators take None for an empty list.
List items_if_any(const Value& subject) { return subject.is_true() ? iterate(subject) : List(); }

Value end_item(const Value& subject, int64_t index) {
  return get_item(subject.is_text() || subject.is_list() ? subject : iterate(subject), index);
}

Value first(const Value& subject) { return end_item(subject, 0); }
Value last(const Value& subject) { return end_item(subject, -1); }

Value entries(const Value& subject) {
  return {subject.is_undefined() ? List() : subject.dict().items(), ListKind::Iterator};
}

Value reverse(const Value& subject) {
  const Value sequence = subject.is_text() ? subject : Value(iterate(subject), ListKind::Iterator);
  return get_slice(sequence, {}, {}, int64_t{-1});
}

Value joined(const Value& subject, const Arguments& arguments) {
  const auto [separator, path] = arguments.bind("d", "attribute");
  List texts = iterate(subject);
  for (Value& item : texts) item = to_text(follow(item, path));
  return join(texts, to_text(separator));
}

Value map(const Value& subject, const Arguments& arguments) {
  List items = items_if_any(subject);
  if (arguments.positional.empty()) {
    const auto [path, fallback] = arguments.bind("attribute", "default");
    for (Value& item : items) {
      item = follow(item, path);
      if (item.is_undefined()) item = fallback.given_or(item);
    }
  } else {
    // In map('map', 'map', ...), each argument is a level of recursion.
    check_nesting(static_cast<int>(arguments.positional.size()));
    Arguments rest = arguments;
    const Value filter = shift(rest);
    Extent extent;
    for (Value& item : items) extent.add(item = apply_filter(filter.bytes(), item, rest));
  }
  return {std::move(items), ListKind::Iterator};
}

template <bool keeps, bool by_attribute>
Value select(const Value& subject, const Arguments& arguments) {
  Arguments rest = arguments;
  const Value path = by_attribute ? shift(rest) : Value();
  const Value test = rest.positional.empty() ? Value() : shift(rest);
  List items = items_if_any(subject);
  std::erase_if(items, [&](const Value& item) {
    const Value tested = follow(item, path);
    return keeps != (test.is_given() ? apply_test(test.bytes(), tested, rest) : tested.is_true());
  });
  return {std::move(items), ListKind::Iterator};
}

Value sort(const Value& subject, const Arguments& arguments) {
  const auto [descending, case_sensitive, path] = arguments.bind("reverse", "case_sensitive", "attribute");
  const List paths = path.is_text() ? split(path.text(), Value(","), -1, Side::Left) : List(1, path);
  List items = iterate(subject);
  // Stable sorts, the least important key first.
  for (auto each = paths.rbegin(); each != paths.rend(); ++each) {
    items = sorted(std::move(items), {*each, case_sensitive}, descending.is_true());
  }
  return items;
}

Value dictsort(const Value& subject, const Arguments& arguments) {
  const auto [case_sensitive, by, descending] = arguments.bind("case_sensitive", "by", "reverse");
  const int64_t place = equal(by, Value("value")) ? 1 : 0;
  return sorted(subject.dict().items(), {place, case_sensitive}, descending.is_true());
}

template <bool largest>
Value extreme(const Value& subject, const Arguments& arguments) {
  const auto [case_sensitive, path] = arguments.bind("case_sensitive", "attribute");
  return first(sorted(iterate(subject), {path, case_sensitive}, largest));
}

Value unique(const Value& subject, const Arguments& arguments) {
  const auto [case_sensitive, path] = arguments.bind("case_sensitive", "attribute");
  const Key key{path, case_sensitive};
  Dict seen;
  List items;
  for (const Value& item : iterate(subject)) {
    seen.set(key(item), true);
    if (seen.size() > items.size()) items.push_back(item);
  }
  return {std::move(items), ListKind::Iterator};
}

Value sum(const Value& subject, const Arguments& arguments) {
  const auto [path, start] = arguments.bind("attribute", "start");
  Value total = start.given_or(int64_t{0});
  for (const Value& item : iterate(subject)) total = calculate("+", total, follow(item, path));
  return total;
}

constexpr auto kListFilters = std::to_array<NamedBuiltin>({
    {"count", plain<length>},
    {"dictsort", dictsort},
    {"first", plain<first>},
    {"items", plain<entries>},
    {"join", joined},
    {"last", plain<last>},
    {"length", plain<length>},
    {"list", plain<iterate>},
    {"map", map},
    {"max", extreme<true>},
    {"min", extreme<false>},
    {"reject", select<false, false>},
    {"rejectattr", select<false, true>},
    {"reverse", plain<reverse>},
    {"select", select<true, false>},
    {"selectattr", select<true, true>},
    {"sort", sort},
    {"sum", sum},
    {"unique", unique},
});

}  // namespace

std::span<const NamedBuiltin> list_filters() { return kListFilters; }

}  // namespace trivet::jinja
