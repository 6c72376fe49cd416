#pragma once

#include <memory>
#include <string>
#include <vector>

#include "server/protocols/openai/writer.h"

namespace trivet {

/// A prompt that `echo` repeats before each of its replies.
struct EchoedPrompt {
  std::string text;
  /// With log-probabilities: its first token, which has none, and then the others as they are scored.
  std::vector<Choice> tokens;
};

/// One choice of a text completion.
class TextChoice final : public OpenAiChoice {
 public:
  /// `echo` may be null. The tokenizer outlives the choice.
  TextChoice(const Tokenizer& tokenizer, bool has_logprobs, std::shared_ptr<EchoedPrompt> echo);

  void score(const Choice& prompt_token) override { echo_->tokens.push_back(prompt_token); }
  bool add(const JobOutput& output) override;
  const char* end(const JobEnd& end) override;
  void take(Json& choice) override;

 private:
  /// Adds a token to the four lists of `logprobs`, at the current offset.
  void list_token(const Choice& token, bool has_logprob, Json& logprobs) const;
  void list_echoed_tokens(Json& logprobs);

  const Tokenizer& tokenizer_;
  bool has_logprobs_;
  std::shared_ptr<EchoedPrompt> echo_;
  bool has_sent_echo_ = false;
  // What has not been sent yet.
  std::string text_;
  std::vector<Choice> tokens_;
  /// The characters before the next token to be listed.
  size_t offset_ = 0;
};

}  // namespace trivet
