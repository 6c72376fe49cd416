#pragma once

#include <string>
#include <string_view>

namespace trivet {

/// Removes the white space that only separates text from markup, such as a call. Indentation stays.
class TextTrimmer {
 public:
  explicit TextTrimmer(bool follows_markup) : follows_markup_(follows_markup) {}

  /// Gives what can be shown. White space at the end is held, since markup may follow it.
  std::string add(std::string_view text);
  /// Notes that markup came at this point.
  void interrupt();
  /// Gives the held white space, unless it follows markup.
  std::string flush();
  bool has_text() const { return has_text_; }

 private:
  bool follows_markup_;
  bool has_text_ = false;
  std::string space_;
  /// Held to separate the text before the markup from any text after it.
  std::string space_before_markup_;
};

}  // namespace trivet
