#include "text/grammar/json/look_back.h"

#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <unordered_set>
#include <utility>

#include "text/grammar/json/values.h"

namespace trivet {
namespace {

constexpr std::string_view kJsonSpace = " \t\r\n";

/// `end` is the place of the closing quote. Within a string, a quote always has a backslash before it.
size_t opening_quote(std::string_view text, size_t end) {
  do {
    end = text.rfind('"', end - 1);
  } while (end > 0 && text[end - 1] == '\\');
  return end;
}

size_t start_of_last_value(std::string_view text) {
  for (const std::string_view word : {"true", "false", "null"}) {
    if (text.ends_with(word)) return text.size() - word.size();
  }
  if (text.back() >= '0' && text.back() <= '9')
    return text.find_first_of("-0123456789", text.find_last_not_of("-+.eE0123456789") + 1);
  size_t place = text.size();
  int depth = 0;
  do {
    const char c = text[--place];
    if (c == '"') place = opening_quote(text, place);
    if (c == '}' || c == ']') ++depth;
    if (c == '{' || c == '[') --depth;
  } while (depth > 0);
  return place;
}

std::string_view without_last_spaces(std::string_view text) {
  return text.substr(0, text.find_last_not_of(kJsonSpace) + 1);
}

/// Takes the last value off, which leaves `text` ending with a comma, a colon or an opening bracket.
std::string_view take_last_value(std::string_view& text) {
  const std::string_view value = last_json_value(text);
  text = without_last_spaces(text.substr(0, text.size() - value.size()));
  return value;
}

/// Takes the last entry's comma or colon off, and then the value before it.
std::string_view take_value_before_mark(std::string_view& text) {
  text = without_last_spaces(text.substr(0, text.size() - 1));
  return take_last_value(text);
}

std::string identity_of(std::string_view value) {
  const bool is_plain_string = value.front() == '"' && value.find('\\') == std::string_view::npos;
  if (is_plain_string) return std::string(value);
  spend(8 + value.size());
  const Json parsed = try_to_parse_json(value);
  return parsed.is_discarded() ? std::string(value) : canonical_text(parsed);
}

/// Tells whether the key or item at the end of a text repeats an earlier one of its object or array.
class RepeatFinder {
 public:
  explicit RepeatFinder(bool has_keys) : has_keys_(has_keys) {}

  bool ends_with_repeat(std::string_view text, size_t settled) {
    const std::string last = identity_of(take_last_value(text));
    while (text.back() == ',' && text.size() > settled) {
      if (take_entry(text) == last) return true;
    }
    return text.back() == ',' && entries_before(text).contains(last);
  }

 private:
  using Entries = std::unordered_set<std::string>;

  /// `text` ends with a comma.
  std::string take_entry(std::string_view& text) const {
    const std::string_view value = take_value_before_mark(text);
    return identity_of(has_keys_ ? take_value_before_mark(text) : value);
  }

  /// The entries before the comma that ends `text`, which is settled. Reuses the set cached for an earlier
  /// comma.
  const Entries& entries_before(std::string_view text) {
    const auto [own, is_new] = known_.try_emplace(text.size());
    if (!is_new) return own->second;
    Entries later;
    while (text.back() == ',') {
      later.insert(take_entry(text));
      if (const auto earlier = known_.find(text.size()); earlier != known_.end()) {
        own->second = std::move(earlier->second);
        known_.erase(earlier);
        break;
      }
    }
    own->second.merge(later);
    return own->second;
  }

  bool has_keys_;
  /// Keyed by the position after a comma.
  std::map<size_t, Entries> known_;
};

Guard repeat_guard(bool has_keys, std::string fault) {
  return {[finder = RepeatFinder(has_keys), fault = std::move(fault)](std::string_view text,
                                                                      size_t settled) mutable {
            return finder.ends_with_repeat(text, settled) ? std::optional(fault) : std::nullopt;
          },
          /*masks_tokens=*/true};
}

}  // namespace

std::string_view last_json_value(std::string_view text) {
  const std::string_view value = text.substr(start_of_last_value(text));
  spend(2 + value.size() / 16);
  return value;
}

Guard new_key_guard() {
  return repeat_guard(true, "the model wrote a key twice, and the schema leaves no other");
}

Guard new_item_guard(std::string fault) { return repeat_guard(false, std::move(fault)); }

}  // namespace trivet
