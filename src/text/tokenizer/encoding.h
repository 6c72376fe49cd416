#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "text/token.h"

namespace trivet {

/// One way to turn plain text into tokens and back. Control tokens are not its concern.
class Encoding {
 public:
  virtual ~Encoding() = default;

  /// Appends the tokens of a stretch of text that starts the input, or else follows an added token.
  virtual void encode(std::string_view text, bool starts_input, std::vector<Token>& tokens) const = 0;
  /// Appends the bytes of a normal, user-defined or byte token.
  virtual void decode(Token token, std::string& bytes) const = 0;

  /// Whether `encode` puts a space before the input.
  virtual bool adds_space() const = 0;
  /// For a file that does not say.
  virtual bool usually_adds_bos() const = 0;
};

}  // namespace trivet
