#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "text/jinja/value.h"
#include "text/strings/marked_text.h"

// Python's operations on strings. They count characters, not bytes, and keep each byte's mark.
namespace trivet::jinja {

inline constexpr size_t kNotFound = std::string::npos;

enum class Side : uint8_t { Left, Right, Both };

bool is_space(char32_t code);
bool is_lower(char32_t code);
bool is_upper(char32_t code);

/// Where each character starts, and last the size of the text.
std::vector<uint32_t> character_starts(std::string_view text);
std::u32string codes_of(std::string_view text);

/// The byte at which `part` starts, looked for from `side`, or kNotFound. Unlike `find`, it takes linear
/// time.
size_t find_part(std::string_view text, std::string_view part, Side side);

/// Replaces each character for which `replacement` gives a string that is not empty.
MarkedText translate(const MarkedText& text, const std::function<std::string(char32_t)>& replacement);

/// Makes a character upper case if `wants_upper(the one before it)`, which is 0 for the first, and
/// otherwise lower case.
MarkedText change_case(const MarkedText& text, bool (*wants_upper)(char32_t previous));
MarkedText to_lower(const MarkedText& text);
MarkedText to_upper(const MarkedText& text);
MarkedText capitalize(const MarkedText& text);

/// Strips these characters, or spaces if `characters` is None or not given.
MarkedText strip(const MarkedText& text, Side side, const Value& characters = {});

/// Cuts at `separator`, or at runs of spaces if that is None or not given: at most `limit` times,
/// counted from `side`. A negative limit is none.
List split(const MarkedText& text, const Value& separator, int64_t limit, Side side);
List split_lines(const MarkedText& text, bool keep_ends);

MarkedText join(const List& texts, const MarkedText& separator);
MarkedText replace(const MarkedText& text, const Value& old, const MarkedText& with, int64_t limit);

}  // namespace trivet::jinja
