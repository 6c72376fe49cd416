#include "text/jinja/printing.h"

#include <fmt/format.h>
#include <utf8proc.h>

#include "base/work_budget.h"
#include "text/jinja/dict.h"
#include "text/jinja/strings.h"

namespace trivet::jinja {
namespace {

bool is_printable(char32_t code) {
  // utf8proc numbers the separators and the "other" categories last, and unassigned codes 0.
  const utf8proc_category_t category = utf8proc_category(static_cast<int32_t>(code));
  return code == ' ' || (category != UTF8PROC_CATEGORY_CN && category < UTF8PROC_CATEGORY_ZS);
}

std::string python_escape(char32_t code, char quote) {
  if (code == '\\' || code == static_cast<char32_t>(quote)) return {'\\', static_cast<char>(code)};
  if (code == '\n') return "\\n";
  if (code == '\r') return "\\r";
  if (code == '\t') return "\\t";
  if (is_printable(code)) return "";
  const uint32_t number = code;
  if (number < 0x100) return fmt::format("\\x{:02x}", number);
  return number < 0x10000 ? fmt::format("\\u{:04x}", number) : fmt::format("\\U{:08x}", number);
}

MarkedText enclosed(std::string_view open, const MarkedText& text, std::string_view close) {
  MarkedText result(open);
  result.append(text);
  result.append(close);
  return result;
}

MarkedText repr_of_text(const MarkedText& text) {
  const auto has = [&](char byte) { return text.bytes().find(byte) != std::string::npos; };
  const std::string_view quote = has('\'') && !has('"') ? "\"" : "'";
  return enclosed(quote, translate(text, [&](char32_t code) { return python_escape(code, quote.front()); }),
                  quote);
}

MarkedText repr_of_list(const Value& list) {
  List items;
  for (const Value& item : list.list()) items.emplace_back(repr(item));
  const MarkedText inside = join(items, MarkedText(", "));
  if (!list.is_list(ListKind::Tuple)) return enclosed("[", inside, "]");
  return enclosed("(", inside, items.size() == 1 ? ",)" : ")");
}

MarkedText repr_of_dict(const Dict& dict) {
  List entries;
  for (const auto& [key, value] : dict)
    entries.emplace_back(join({repr(key), repr(value)}, MarkedText(": ")));
  return enclosed("{", join(entries, MarkedText(", ")), "}");
}

std::string html_escape(char32_t code) {
  if (code == '&') return "&amp;";
  if (code == '<') return "&lt;";
  if (code == '>') return "&gt;";
  if (code == '"') return "&#34;";
  return code == '\'' ? "&#39;" : "";
}

}  // namespace

MarkedText to_text(const Value& value) {
  if (value.is_undefined()) return {};
  if (!value.is_text()) return repr(value);
  spend_on_bytes(value.text().size());
  return value.text();
}

MarkedText repr(const Value& value) {
  if (value.is_text()) return repr_of_text(value.text());
  if (value.is_list()) return repr_of_list(value);
  if (value.is_dict()) return repr_of_dict(value.dict());
  if (value.is_bool()) return MarkedText(value.is_true() ? "True" : "False");
  if (value.is_integer()) return MarkedText(std::to_string(value.integer()));
  if (value.digits() != nullptr) return MarkedText(*value.digits());
  if (value.is_real()) return MarkedText(repr_of_real(value.number()));
  if (value.is_object()) return enclosed("<", MarkedText(value.type_name()), ">");
  return MarkedText(value.is_none() ? "None" : "Undefined");
}

std::string repr_of_real(double real) {
  // fmt chooses the same digits as Python, and switches to exponents at the same sizes.
  const std::string text = fmt::format("{}", real);
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

Value escape(const Value& value) {
  return value.is_markup() ? value : Value::markup(translate(to_text(value), html_escape));
}

}  // namespace trivet::jinja
