#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>

namespace trivet {

inline constexpr std::string_view kWhiteSpace = " \t\r\n";

/// Whether a byte, as `Cursor::peek` gives it, is among `bytes`.
inline bool is_among(int byte, std::string_view bytes) {
  return byte >= 0 && bytes.find(static_cast<char>(byte)) != std::string_view::npos;
}

std::string_view without_space(std::string_view text);

/// The result of one step of an incremental parser.
enum class Parsing : uint8_t { Going, Done, Malformed };

/// A position in a reply that may still be growing.
///
/// Parsers work in small steps. A step that reads past the end of a growing text "starves" the cursor, after
/// which nothing matches. The step's result is then ignored, and it runs again from the same position when
/// more text has arrived. So a step may change its parser's state only after its last read has succeeded, or
/// after checking `is_starved`. Lookahead is limited to a few hundred bytes, which keeps parsing linear.
///
/// In a tag, white space matches any white space or none, and '*' matches an id.
class Cursor {
 public:
  enum class Source : uint8_t { Growing, Finished, CutShort };
  static constexpr int kEnd = -1;

  Cursor(std::string_view text, size_t position, Source source)
      : text_(text), position_(position), source_(source) {}

  size_t position() const { return position_; }
  void seek(size_t position) { position_ = position; }
  void advance() { ++position_; }
  std::string_view between(size_t begin, size_t end) const { return text_.substr(begin, end - begin); }
  bool is_starved() const { return is_starved_; }
  bool was_cut_short() const { return source_ == Source::CutShort; }

  /// The next byte, or kEnd.
  int peek();
  /// The same, after any white space.
  int peek_past_space();
  /// Whether only white space is left, and no more will come.
  bool is_at_end() { return peek_past_space() == kEnd && !is_starved_; }
  void skip_space();

  /// Consumes white space and then the tag, or nothing if the tag is not there. An empty tag is never found.
  bool skip(std::string_view tag);
  /// The same, but an empty tag is always found.
  bool expect(std::string_view tag) { return tag.empty() ? !is_starved_ : skip(tag); }
  bool is_at(std::string_view tag);
  /// Consumes a tag and up to a few repeats of it.
  bool skip_repeated(std::string_view tag);

  /// Consumes a name, up to the first position where `is_end()` holds. `is_end` may consume a tag as well.
  template <class IsEnd>
  std::optional<std::string_view> take_name(IsEnd is_end) {
    const size_t start = position_;
    skip_space();
    for (size_t begin = position_, end = begin; end - begin < kLongestLook; position_ = ++end) {
      if (is_end()) return between(begin, end);
      position_ = end;
      if (peek() == kEnd || is_among(peek(), "<>\n")) break;
    }
    position_ = start;
    return std::nullopt;
  }

 private:
  static constexpr size_t kLongestLook = 256;

  std::string_view text_;
  size_t position_;
  Source source_;
  bool is_starved_ = false;
};

}  // namespace trivet
