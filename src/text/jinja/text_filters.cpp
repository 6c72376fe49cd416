#include <array>

#include "text/jinja/arithmetic.h"
#include "text/jinja/filters.h"
#include "text/jinja/formatting.h"
#include "text/jinja/json_reader.h"
#include "text/jinja/json_writer.h"
#include "text/jinja/limits.h"
#include "text/jinja/printing.h"
#include "text/jinja/strings.h"

namespace trivet::jinja {
namespace {

template <MarkedText (*change)(const MarkedText&)>
Value changed_text(const Value& subject) {
  return change(to_text(subject));
}

/// Unlike Python's method of this name, the filter leaves "it's" one word.
MarkedText to_headline(const MarkedText& text) {
  return change_case(text, [](char32_t previous) {
    return previous == 0 || is_space(previous) ||
           std::u32string_view(U"-({[<").find(previous) != std::string::npos;
  });
}

Value string(const Value& subject) { return subject.is_text() ? subject : to_text(subject); }
Value safe(const Value& subject) { return Value::markup(to_text(subject)); }

Value trim(const Value& subject, const Arguments& arguments) {
  return strip(to_text(subject), Side::Both, arguments.only("chars"));
}

Value replaced_text(const Value& subject, const Arguments& arguments) {
  const auto [old, with, limit] = arguments.bind("old", "new", "count");
  return replace(to_text(subject), to_text(old), to_text(with), limit.given_or(int64_t{-1}).integer());
}

/// A width stands for that many spaces.
Value indentation(const Value& width) { return width.is_text() ? width : calculate("*", Value(" "), width); }

Value indent(const Value& subject, const Arguments& arguments) {
  const auto [width, first, blank] = arguments.bind("width", "first", "blank");
  const Value margin = indentation(width.given_or(int64_t{4}));
  MarkedText text = subject.text();
  text.append("\n");
  List lines = split_lines(text, false);
  check_size(margin.text().size(), lines.size());
  for (Value& line : lines) {
    const bool moves = &line == &lines.front() ? first.is_true() : line.is_true() || blank.is_true();
    if (moves) line = calculate("~", margin, line);
  }
  return join(lines, MarkedText("\n"));
}

Value format(const Value& subject, const Arguments& arguments) {
  const bool by_name = arguments.named.size() != 0;
  return format_with_percents(
      to_text(subject), by_name ? Value(arguments.named) : Value(arguments.positional, ListKind::Tuple));
}

/// Not in jinja2, but templates written for llama.cpp read the arguments of tool calls with it.
Value parsed(const Value& subject) { return from_json(subject.text().view()); }

/// transformers' own filter, which is json.dumps: it neither escapes HTML nor sorts keys.
Value tojson(const Value& subject, const Arguments& arguments) {
  const auto [ascii, width, separators, sorted] =
      arguments.bind("ensure_ascii", "indent", "separators", "sort_keys");
  JsonStyle style{.ascii_only = ascii.is_true(), .sort_keys = sorted.is_true()};
  if (width.is_given() && !width.is_none()) {
    style.indentation = indentation(width).text();
    style.comma = MarkedText(",");
  }
  if (separators.is_true()) {
    if (separators.list().size() != 2) separators.reject("two separators");
    style.comma = separators.list()[0].text();
    style.colon = separators.list()[1].text();
  }
  return to_json(subject, style);
}

constexpr auto kTextFilters = std::to_array<NamedBuiltin>({
    {"capitalize", plain<changed_text<capitalize>>},
    {"e", plain<escape>},
    {"escape", plain<escape>},
    {"format", format},
    {"from_json", plain<parsed>},
    {"indent", indent},
    {"lower", plain<changed_text<to_lower>>},
    {"replace", replaced_text},
    {"safe", plain<safe>},
    {"string", plain<string>},
    {"title", plain<changed_text<to_headline>>},
    {"tojson", tojson},
    {"trim", trim},
    {"upper", plain<changed_text<to_upper>>},
});

}  // namespace

std::span<const NamedBuiltin> text_filters() { return kTextFilters; }

}  // namespace trivet::jinja
