#include "text/jinja/string_methods.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>

#include "base/fail.h"
#include "base/work_budget.h"
#include "text/jinja/access.h"
#include "text/jinja/formatting.h"
#include "text/jinja/strings.h"

namespace trivet::jinja {
namespace {

constexpr int64_t kNoLimit = -1;

template <MarkedText (*change)(const MarkedText&)>
Value changed(const Value& text) {
  return change(text.text());
}

MarkedText to_title(const MarkedText& text) {
  return change_case(text, [](char32_t previous) { return !is_lower(previous) && !is_upper(previous); });
}

template <Side side>
Value stripped(const Value& text, const Arguments& arguments) {
  return strip(text.text(), side, arguments.only("chars"));
}

template <Side side>
Value parts(const Value& text, const Arguments& arguments) {
  const auto [separator, limit] = arguments.bind("sep", "maxsplit");
  return split(text.text(), separator, limit.given_or(kNoLimit).integer(), side);
}

template <Side side>
Value partition(const Value& text, const Arguments& arguments) {
  const Value separator = arguments.only("sep").text();
  const List halves = split(text.text(), separator, 1, side);
  if (halves.size() == 1) {
    const Value empty("");
    return {side == Side::Left ? List{text, empty, empty} : List{empty, empty, text}, ListKind::Tuple};
  }
  const Value middle = text.text().substr(halves[0].text().size(), separator.text().size());
  return {List{halves[0], middle, halves[1]}, ListKind::Tuple};
}

Value lines(const Value& text, const Arguments& arguments) {
  return split_lines(text.text(), arguments.only("keepends").is_true());
}

Value window(const Value& text, const Value& start, const Value& end) {
  return start.is_given() || end.is_given() ? get_slice(text, start, end, {}) : text;
}

bool has_at(Side side, std::string_view text, std::string_view part) {
  spend_on_bytes(part.size());
  return side == Side::Left ? text.starts_with(part) : text.ends_with(part);
}

template <Side side>
Value has_affix(const Value& text, const Arguments& arguments) {
  const auto [affix, start, end] = arguments.bind("affix", "start", "end");
  const Value within = window(text, start, end);
  const List choices = affix.is_list(ListKind::Tuple) ? iterate(affix) : List(1, affix);
  return std::ranges::any_of(choices,
                             [&](const Value& part) { return has_at(side, within.bytes(), part.bytes()); });
}

template <Side side>
Value without_affix(const Value& text, const Arguments& arguments) {
  const std::string affix = arguments.only("affix").bytes();
  if (!has_at(side, text.bytes(), affix)) return text;
  return text.text().substr(side == Side::Left ? affix.size() : 0, text.text().size() - affix.size());
}

template <Side side>
Value find(const Value& text, const Arguments& arguments) {
  const auto [part, start, end] = arguments.bind("sub", "start", "end");
  const std::string within = window(text, start, end).bytes();
  const size_t place = find_part(within, part.bytes(), side);
  if (place == std::string::npos) return int64_t{-1};
  const int64_t skipped = length(get_slice(text, {}, start.given_or(int64_t{0}), {}));
  return skipped + std::ssize(codes_of(within.substr(0, place)));
}

template <Side side>
Value find_or_fail(const Value& text, const Arguments& arguments) {
  Value place = find<side>(text, arguments);
  if (place.integer() < 0) fail("the substring is not in the string");
  return place;
}

Value count_parts(const Value& text, const Arguments& arguments) {
  const auto [part, start, end] = arguments.bind("sub", "start", "end");
  const Value within = window(text, start, end);
  if (part.text().empty()) return length(within) + 1;
  return int64_t{std::ssize(split(within.text(), part, kNoLimit, Side::Left)) - 1};
}

Value replaced(const Value& text, const Arguments& arguments) {
  const auto [old, with, limit] = arguments.bind("old", "new", "count");
  return replace(text.text(), old, with.text(), limit.given_or(kNoLimit).integer());
}

Value joined_by(const Value& separator, const Arguments& arguments) {
  return join(iterate(arguments.only("iterable")), separator.text());
}

Value formatted(const Value& text, const Arguments& arguments) {
  return format_with_braces(text.text(), arguments);
}

bool is_digit(char32_t code) { return utf8proc_category(static_cast<int32_t>(code)) == UTF8PROC_CATEGORY_ND; }

bool is_letter(char32_t code) {
  const utf8proc_category_t category = utf8proc_category(static_cast<int32_t>(code));
  return category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_LO;
}

bool is_letter_or_digit(char32_t code) { return is_letter(code) || is_digit(code); }

template <bool (*fits)(char32_t)>
Value is_all(const Value& text) {
  return text.is_true() && std::ranges::all_of(codes_of(text.bytes()), fits);
}

template <bool (*wanted)(char32_t), bool (*other)(char32_t)>
Value has_case(const Value& text) {
  const std::u32string codes = codes_of(text.bytes());
  return std::ranges::any_of(codes, wanted) && std::ranges::none_of(codes, other);
}

constexpr auto kMethods = std::to_array<NamedBuiltin>({
    {"capitalize", plain<changed<capitalize>>},
    {"count", count_parts},
    {"endswith", has_affix<Side::Right>},
    {"find", find<Side::Left>},
    {"format", formatted},
    {"index", find_or_fail<Side::Left>},
    {"isalnum", plain<is_all<is_letter_or_digit>>},
    {"isalpha", plain<is_all<is_letter>>},
    {"isdigit", plain<is_all<is_digit>>},
    {"islower", plain<has_case<is_lower, is_upper>>},
    {"isspace", plain<is_all<is_space>>},
    {"isupper", plain<has_case<is_upper, is_lower>>},
    {"join", joined_by},
    {"lower", plain<changed<to_lower>>},
    {"lstrip", stripped<Side::Left>},
    {"partition", partition<Side::Left>},
    {"removeprefix", without_affix<Side::Left>},
    {"removesuffix", without_affix<Side::Right>},
    {"replace", replaced},
    {"rfind", find<Side::Right>},
    {"rindex", find_or_fail<Side::Right>},
    {"rpartition", partition<Side::Right>},
    {"rsplit", parts<Side::Right>},
    {"rstrip", stripped<Side::Right>},
    {"split", parts<Side::Left>},
    {"splitlines", lines},
    {"startswith", has_affix<Side::Left>},
    {"strip", stripped<Side::Both>},
    {"title", plain<changed<to_title>>},
    {"upper", plain<changed<to_upper>>},
});

}  // namespace

std::span<const NamedBuiltin> string_methods() { return kMethods; }

}  // namespace trivet::jinja
