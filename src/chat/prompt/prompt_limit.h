// Refuses a prompt that is longer than the context, in little time and memory however long it is.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "chat/request.h"
#include "text/tokenizer/tokenizer.h"

namespace trivet {

class PromptTooLong : public Error {
 public:
  /// Without `tokens`, counting stopped early.
  PromptTooLong(std::optional<size_t> tokens, size_t limit);

  /// The prompt's tokens, such as "9000" or "over 16384".
  const std::string& size() const { return size_; }
  size_t limit() const { return limit_; }

 private:
  std::string size_;
  size_t limit_;
};

/// Tokenizes a prompt in which control tokens count only where they are not quoted, or throws PromptTooLong.
std::vector<Token> encode_prompt(const Tokenizer& tokenizer, const MarkedText& text, size_t limit);
/// Likewise for a plain text.
std::vector<Token> encode_prompt(const Tokenizer& tokenizer, std::string_view text, size_t limit);
/// Appends a part of a prompt. Throws PromptTooLong if `tokens` grows far beyond the limit; the caller checks
/// the whole.
void append_to_prompt(const Tokenizer& tokenizer, std::string_view text, EncodeOptions options, size_t limit,
                      std::vector<Token>& tokens);

/// Throws PromptTooLong if the request's texts alone are far over its limit, which saves rendering them.
void check_chat_size(const Tokenizer& tokenizer, const ChatRequest& request, std::string_view think_close);

}  // namespace trivet
