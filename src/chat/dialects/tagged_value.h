#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "chat/dialects/call_syntax.h"

namespace trivet {

inline constexpr std::string_view kCdataOpen = "<![CDATA[";
inline constexpr std::string_view kCdataClose = "]]>";

/// The tags of a syntax that has no quotes or escapes. Those from `key_open` on come once for each argument.
///
///     call_open NAME name_close  key_open KEY key_close value_open VALUE value_close  call_close
struct ArgumentTags {
  CallFrame frame;
  /// If empty, the name ends at the next tag.
  std::string_view name_close;
  std::string_view key_open;
  std::string_view key_close;
  std::string_view value_close;
  std::string_view value_open;
  /// If not empty, this opens a value in JSON, and `value_open` a string.
  std::string_view json_value_open;
  /// The syntax puts a line break before and after each value, which is not part of the value.
  bool is_padded = false;
  /// A string may be in a CDATA section, within which no tag counts.
  bool has_cdata = false;

  /// Consumes `call_open` through `name_close`, and returns the name.
  std::optional<std::string_view> take_name(Cursor& in) const;
  /// Consumes `key_open` through `key_close`, and returns the key.
  std::optional<std::string_view> take_key(Cursor& in) const;
};

/// A few closing tags in a row.
struct ClosingTags {
  int value_closes = 0;
  bool starts_with_value_close = false;
  bool closes_call = false;
  /// Whether the tags after the first are a value's closing tag and then the call's, as in a well-formed
  /// call.
  bool holds_proper_end = false;
  /// The position after the last tag, or before it if it closes the block.
  size_t end = 0;

  static ClosingTags take(Cursor& in, const ArgumentTags& tags);
};

/// Finds the end of an unquoted value. The value may contain tags, even whole calls, and its closing tags may
/// be missing, doubled or swapped, so the text after a tag decides what the tag means.
class ValueScanner {
 public:
  /// Whether a key is one of the tool's parameters, and has not been given yet.
  using IsNewKey = std::function<bool(std::string_view)>;

  /// Keeps a reference to `tags`. `follows_repair` says that the value before this one was not closed.
  ValueScanner(const ArgumentTags& tags, std::string_view key, size_t begin, bool is_exact,
               bool follows_repair, IsNewKey is_new_key);

  /// When it is done, the cursor is after the value's closing tags.
  Parsing step(Cursor& in);

  /// The text before this place is surely part of the value, unless it ends with the padding.
  size_t end() const { return end_; }
  bool ends_call() const { return ends_call_; }
  /// Whether the value ended without its closing tag.
  bool is_repaired() const { return is_repaired_; }

 private:
  enum class Follower : uint8_t { NewKey, OtherKey, CallOrEnd, Tag, Text };

  // These look at a '<', and give Going if it is part of the value.
  Parsing read_exact_tag(Cursor& in);
  Parsing read_tag(Cursor& in);
  Parsing read_opening_tag(Cursor& in, bool starts_line);
  Parsing read_closing_tags(Cursor& in, size_t start, const ClosingTags& closing, bool starts_line);

  bool take_call_opening(Cursor& in) const;
  Follower look_past(Cursor& in) const;
  Parsing finish(Cursor& in, size_t value_end, size_t tags_end, bool ends_call, bool is_repaired);
  Parsing fall_back(Cursor& in);

  const ArgumentTags& tags_;
  std::string key_;
  size_t begin_;
  size_t end_;
  bool is_exact_;
  bool follows_repair_;
  IsNewKey is_new_key_;
  bool ends_call_ = false;
  bool is_repaired_ = false;

  /// Within a call that the value quotes, the tag that will end it.
  std::string_view quoted_call_close_;
  bool has_quoted_call_ = false;
  /// Arguments' tags that the value has opened and not closed.
  int open_tags_ = 0;
  bool has_stray_close_ = false;
  bool has_element_of_key_ = false;
  /// The position after closing tags at `end_` that are followed by unexpected text. The call ends there
  /// unless a better end is found later.
  std::optional<size_t> doubtful_end_;
};

}  // namespace trivet
