#pragma once

#include <optional>
#include <string>
#include <vector>

#include "files/metadata.h"
#include "text/tokenizer/tokenizer.h"

namespace trivet {

/// The code around a gap that the model is to fill.
struct InfillRequest {
  struct File {
    std::string name;
    std::string text;
  };

  std::string prefix;
  std::string suffix;
  /// Parts of other files of the project.
  std::vector<File> context;
};

/// Writes one model's prompts for code completion ("fill in the middle"). Any thread may use it.
class InfillFormat {
 public:
  /// Keeps a reference to the tokenizer.
  InfillFormat(const Tokenizer& tokenizer, const Metadata& metadata);

  /// Whether the vocabulary has the tokens that mark the prefix, the suffix and the middle.
  bool is_supported() const { return prefix_ && suffix_ && middle_; }
  /// The request's text never becomes a control token. Throws PromptTooLong beyond `limit` tokens, or an
  /// Error unless `is_supported`.
  std::vector<Token> prompt(const InfillRequest& request, size_t limit) const;

 private:
  const Tokenizer& tokenizer_;
  std::optional<Token> prefix_;
  std::optional<Token> suffix_;
  std::optional<Token> middle_;
  std::optional<Token> repository_;
  std::optional<Token> file_;
};

}  // namespace trivet
