#pragma once

#include <string>
#include <string_view>

namespace trivet {

/// Takes bytes cut anywhere and gives whole, valid UTF-8. Bytes that are no character become U+FFFD,
/// as in Python's decode(errors="replace"). The output does not depend on where the cuts fall.
class Utf8Stream {
 public:
  /// The characters that these bytes complete.
  std::string push(std::string_view bytes);
  /// Ends the text: U+FFFD if it stops inside a character. The stream is then ready for another.
  std::string flush();
  bool is_inside_character() const { return !unfinished_.empty(); }

 private:
  std::string unfinished_;
};

}  // namespace trivet
