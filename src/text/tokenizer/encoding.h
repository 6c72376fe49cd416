#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/fail.h"
#include "text/token.h"

namespace trivet {

/// Replacements for a byte that has no token, the best first. Dropping the byte would join its neighbours.
inline constexpr std::array<std::string_view, 2> kStandIns{"\uFFFD", "?"};

[[noreturn]] inline void fail_without_token(char byte) {
  fail("the model has no token for the text's byte 0x{:02X}, nor for anything to put in its place",
       static_cast<uint8_t>(byte));
}

/// One way to turn plain text into tokens and back. Control tokens are not its concern.
class Encoding {
 public:
  virtual ~Encoding() = default;

  /// Appends the tokens of a stretch of text that starts the input, or else follows an added token.
  /// May stop early once `tokens` holds more than `limit`.
  virtual void encode(std::string_view text, bool starts_input, size_t limit,
                      std::vector<Token>& tokens) const = 0;
  /// Appends the bytes of a normal, user-defined or byte token.
  virtual void decode(Token token, std::string& bytes) const = 0;

  /// Whether `encode` puts a space before the input.
  virtual bool adds_space() const = 0;
  /// The defaults for a file that lacks the keys.
  virtual bool usually_adds_bos() const = 0;
  virtual bool usually_wants_nfc() const = 0;
};

}  // namespace trivet
