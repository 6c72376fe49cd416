#include "text/jinja/strings.h"

#include <utf8proc.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "text/jinja/limits.h"
#include "text/strings/utf8.h"

namespace trivet::jinja {
namespace {

utf8proc_category_t category(char32_t code) { return utf8proc_category(static_cast<int32_t>(code)); }

bool ends_line(char32_t code) {
  return std::u32string_view(U"\n\v\f\r\x1C\x1D\x1E\x85\u2028\u2029").find(code) != kNotFound;
}

std::string with_case(char32_t code, bool upper) {
  if (upper && code == U'ß') return "SS";
  const auto other =
      static_cast<char32_t>((upper ? utf8proc_toupper : utf8proc_tolower)(static_cast<int32_t>(code)));
  std::string bytes;
  if (other != code) append_utf8(other, bytes);
  return bytes;
}

void add_part(List& parts, const MarkedText& text, size_t start, size_t end) {
  check_size(kItemBytes, parts.size());
  parts.emplace_back(text.substr(start, end - start));
}

/// The bytes from `start` to `end`.
struct Stretch {
  size_t start;
  size_t end;
};

void add_stretch(std::vector<Stretch>& stretches, size_t start, size_t end) {
  spend(1);
  check_size(sizeof(Stretch), stretches.size());
  stretches.push_back({start, end});
}

std::vector<Stretch> runs_of_spaces(std::string_view text) {
  spend_on_characters(text.size());
  std::vector<Stretch> runs;
  for (size_t place = 0; place < text.size();) {
    const Utf8Character character = first_character(text.substr(place));
    if (is_space(character.code)) {
      if (runs.empty() || runs.back().end != place) add_stretch(runs, place, place);
      runs.back().end += character.size;
    }
    place += character.size;
  }
  return runs;
}

std::string reversed(std::string_view text) {
  spend_on_characters(text.size());
  return {text.rbegin(), text.rend()};
}

/// In the text's order. Where they could overlap, those nearer to `side` win.
std::vector<Stretch> occurrences(std::string_view text, std::string_view part, Side side) {
  if (part.empty()) fail("the separator is empty");
  std::vector<Stretch> found;
  if (side == Side::Right) {
    found = occurrences(reversed(text), reversed(part), Side::Left);
    for (Stretch& each : found) each = {text.size() - each.end, text.size() - each.start};
    std::reverse(found.begin(), found.end());
    return found;
  }
  for (size_t start = 0;; start = found.back().end) {
    const size_t gap = find_part(text.substr(start), part, side);
    if (gap == kNotFound) return found;
    add_stretch(found, start + gap, start + gap + part.size());
  }
}

List cut(const MarkedText& text, std::vector<Stretch> cuts, int64_t limit, Side side) {
  if (limit >= 0 && limit < std::ssize(cuts)) {
    if (side == Side::Right) cuts.erase(cuts.begin(), cuts.end() - limit);
    cuts.resize(limit);
  }
  List parts;
  size_t start = 0;
  for (const Stretch& gap : cuts) add_part(parts, text, std::exchange(start, gap.end), gap.start);
  add_part(parts, text, start, text.size());
  return parts;
}

}  // namespace

bool is_space(char32_t code) {
  return code == '\t' || code == 0x1F || ends_line(code) || category(code) == UTF8PROC_CATEGORY_ZS;
}

bool is_lower(char32_t code) { return category(code) == UTF8PROC_CATEGORY_LL; }
bool is_upper(char32_t code) { return category(code) == UTF8PROC_CATEGORY_LU; }

std::vector<uint32_t> character_starts(std::string_view text) {
  check_size(text.size());
  spend_on_characters(text.size());
  std::vector<uint32_t> starts{0};
  while (starts.back() < text.size())
    starts.push_back(starts.back() + first_character(text.substr(starts.back())).size);
  return starts;
}

std::u32string codes_of(std::string_view text) {
  spend_on_characters(text.size());
  std::u32string codes;
  while (!text.empty()) {
    const Utf8Character character = first_character(text);
    codes += character.code;
    text.remove_prefix(character.size);
  }
  return codes;
}

size_t find_part(std::string_view text, std::string_view part, Side side) {
  if (part.size() > text.size()) return kNotFound;
  if (side == Side::Right) {
    const size_t from_end = find_part(reversed(text), reversed(part), Side::Left);
    return from_end == kNotFound ? kNotFound : text.size() - from_end - part.size();
  }
  const auto* found = static_cast<const char*>(memmem(text.data(), text.size(), part.data(), part.size()));
  const size_t place = found != nullptr ? found - text.data() : kNotFound;
  spend_on_characters(std::min(place, text.size()) + part.size());
  return place;
}

MarkedText translate(const MarkedText& text, const std::function<std::string(char32_t)>& replacement) {
  spend_on_characters(text.size());
  MarkedText result;
  for (size_t place = 0; place < text.size();) {
    const std::string_view rest = text.view().substr(place);
    const Utf8Character character = first_character(rest);
    const std::string other = replacement(character.code);
    result.append(other.empty() ? rest.substr(0, character.size) : other,
                  text.has_quoted(place, character.size));
    check_size(result.size());
    place += character.size;
  }
  return result;
}

MarkedText change_case(const MarkedText& text, bool (*wants_upper)(char32_t previous)) {
  char32_t previous = 0;
  return translate(
      text, [&](char32_t code) { return with_case(code, wants_upper(std::exchange(previous, code))); });
}

MarkedText to_lower(const MarkedText& text) {
  return change_case(text, [](char32_t) { return false; });
}
MarkedText to_upper(const MarkedText& text) {
  return change_case(text, [](char32_t) { return true; });
}
MarkedText capitalize(const MarkedText& text) {
  return change_case(text, [](char32_t previous) { return previous == 0; });
}

MarkedText strip(const MarkedText& text, Side side, const Value& characters) {
  const bool strips_spaces = !characters.is_given() || characters.is_none();
  std::u32string set = strips_spaces ? U"" : codes_of(characters.bytes());
  std::sort(set.begin(), set.end());
  const auto goes = [&](char32_t code) {
    return strips_spaces ? is_space(code) : std::binary_search(set.begin(), set.end(), code);
  };

  const std::vector<uint32_t> starts = character_starts(text.bytes());
  const auto code = [&](size_t i) { return first_character(text.view().substr(starts[i])).code; };
  size_t first = 0;
  size_t last = starts.size() - 1;
  while (side != Side::Right && first < last && goes(code(first))) ++first;
  while (side != Side::Left && first < last && goes(code(last - 1))) --last;
  return text.substr(starts[first], starts[last] - starts[first]);
}

List split(const MarkedText& text, const Value& separator, int64_t limit, Side side) {
  if (separator.is_given() && !separator.is_none()) {
    return cut(text, occurrences(text.bytes(), separator.bytes(), side), limit, side);
  }
  const MarkedText words = strip(text, side);
  List parts = cut(words, runs_of_spaces(words.bytes()), limit, side);
  std::erase_if(parts, [](const Value& part) { return part.text().empty(); });
  return parts;
}

List split_lines(const MarkedText& text, bool keep_ends) {
  spend_on_characters(text.size());
  List lines;
  size_t start = 0;
  for (size_t place = 0; place < text.size();) {
    const std::string_view rest = text.view().substr(place);
    const Utf8Character character = first_character(rest);
    const size_t next = place + (rest.starts_with("\r\n") ? 2 : character.size);
    if (ends_line(character.code))
      add_part(lines, text, std::exchange(start, next), keep_ends ? next : place);
    place = next;
  }
  if (start < text.size()) add_part(lines, text, start, text.size());
  return lines;
}

MarkedText join(const List& texts, const MarkedText& separator) {
  MarkedText result;
  for (const Value& text : texts) {
    if (&text != &texts.front()) result.append(separator);
    result.append(text.text());
    check_size(result.size());
  }
  return result;
}

MarkedText replace(const MarkedText& text, const Value& old, const MarkedText& with, int64_t limit) {
  if (!old.text().empty()) return join(split(text, old, limit, Side::Left), with);
  std::vector<Stretch> borders;
  for (const size_t start : character_starts(text.bytes())) add_stretch(borders, start, start);
  return join(cut(text, std::move(borders), limit, Side::Left), with);
}

}  // namespace trivet::jinja
