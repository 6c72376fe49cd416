#include "server/protocols/openai/text_choice.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "server/protocols/common/logprobs.h"

namespace trivet {
namespace {

size_t characters_begun(std::string_view bytes) {
  return std::ranges::count_if(bytes, [](char byte) { return (byte & 0xC0) != 0x80; });
}

/// How many bytes at the start of a prompt's text the token stands for. The tokenizer adds some that the text
/// does not have: BOS, and SentencePiece's first space.
size_t echoed_bytes(const Tokenizer& tokenizer, Token token, std::string_view text) {
  const std::string_view spelled = tokenizer.spelled_piece(token);
  return text.starts_with(spelled) ? spelled.size()
                                   : std::min(tokenizer.first_piece(token).size(), text.size());
}

}  // namespace

TextChoice::TextChoice(const Tokenizer& tokenizer, bool has_logprobs, std::shared_ptr<EchoedPrompt> echo)
    : tokenizer_(tokenizer), has_logprobs_(has_logprobs), echo_(std::move(echo)) {}

bool TextChoice::add(const JobOutput& output) {
  for (const ReplyEvent& event : output.events) text_ += event.text;
  if (has_logprobs_ && output.choice) tokens_.push_back(*output.choice);
  return !text_.empty() || !tokens_.empty();
}

const char* TextChoice::end(const JobEnd& end) {
  // Evaluation harnesses ask for one token after the echo, and then drop the last entry. Without the end
  // token, they would drop the prompt's last token instead.
  if (echo_ && has_logprobs_ && end.end_token) tokens_.push_back(*end.end_token);
  return "stop";
}

void TextChoice::take(Json& choice) {
  const bool echoes = echo_ && !std::exchange(has_sent_echo_, true);
  choice["text"] = (echoes ? echo_->text : "") + std::exchange(text_, "");
  Json& logprobs = choice["logprobs"];
  if (!has_logprobs_) return;
  for (const char* key : {"tokens", "token_logprobs", "top_logprobs", "text_offset"})
    logprobs[key] = Json::array();
  if (echoes) list_echoed_tokens(logprobs);
  for (const Choice& token : std::exchange(tokens_, {})) {
    list_token(token, /*has_logprob=*/true, logprobs);
    // A control token adds nothing to the text.
    if (token.token < tokenizer_.size()) offset_ += characters_begun(tokenizer_.piece(token.token));
  }
}

void TextChoice::list_echoed_tokens(Json& logprobs) {
  std::string_view rest = echo_->text;
  for (const Choice& token : echo_->tokens) {
    list_token(token, /*has_logprob=*/&token != echo_->tokens.data(), logprobs);
    const size_t bytes = echoed_bytes(tokenizer_, token.token, rest);
    offset_ += characters_begun(rest.substr(0, bytes));
    rest.remove_prefix(bytes);
  }
  offset_ += characters_begun(rest);
}

void TextChoice::list_token(const Choice& token, bool has_logprob, Json& logprobs) const {
  const std::string key = token_key(tokenizer_, token.token);
  logprobs["tokens"].push_back(key);
  logprobs["text_offset"].push_back(offset_);
  logprobs["token_logprobs"].push_back(has_logprob ? Json(token.logprob) : Json());
  Json& likeliest = logprobs["top_logprobs"].emplace_back();
  if (!has_logprob) return;
  for (const Candidate other : token.top_logprobs)
    likeliest.emplace(token_key(tokenizer_, other.id), other.logit);
  likeliest[key] = token.logprob;
}

}  // namespace trivet
