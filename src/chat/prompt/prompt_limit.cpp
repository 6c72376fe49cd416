#include "chat/prompt/prompt_limit.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace trivet {
namespace {

/// Tokens are counted up to twice the limit, so that the error for a prompt that nearly fits can give its
/// size.
size_t counted_tokens(size_t limit) { return limit > SIZE_MAX / 2 ? SIZE_MAX : 2 * limit; }

std::string describe_prompt_size(std::optional<size_t> tokens, size_t limit) {
  return tokens ? std::to_string(*tokens) : fmt::format("over {}", counted_tokens(limit));
}

std::vector<Token> tokens_within(std::optional<std::vector<Token>> tokens, size_t limit) {
  if (!tokens) throw PromptTooLong(std::nullopt, limit);
  if (tokens->size() > limit) throw PromptTooLong(tokens->size(), limit);
  return *std::move(tokens);
}

/// The part of a message that every template keeps. Many trim it, and drop the reasoning at the start of a
/// reply.
std::string_view sure_text(const Message& message, std::string_view think_close) {
  constexpr std::string_view kSpaces = " \t\r\n";
  std::string_view text = message.content;
  if (message.role == Role::Assistant && !think_close.empty() &&
      text.rfind(think_close) != std::string_view::npos)
    text.remove_prefix(text.rfind(think_close) + think_close.size());
  text.remove_prefix(std::min(text.find_first_not_of(kSpaces), text.size()));
  return text.substr(0, text.find_last_not_of(kSpaces) + 1);
}

}  // namespace

// Agents look for the words "prompt is too long" to decide that they must shorten their history.
PromptTooLong::PromptTooLong(std::optional<size_t> tokens, size_t limit)
    : Error(fmt::format(
          "the prompt is too long: it has {} tokens, but the context holds {}; shorten it, or raise -c",
          describe_prompt_size(tokens, limit), limit)),
      size_(describe_prompt_size(tokens, limit)),
      limit_(limit) {}

std::vector<Token> encode_prompt(const Tokenizer& tokenizer, const MarkedText& text, size_t limit) {
  return tokens_within(tokenizer.encode_marked_within(counted_tokens(limit), text, /*add_bos=*/true), limit);
}

std::vector<Token> encode_prompt(const Tokenizer& tokenizer, std::string_view text, size_t limit) {
  return tokens_within(tokenizer.encode_within(counted_tokens(limit), text), limit);
}

void append_to_prompt(const Tokenizer& tokenizer, std::string_view text, EncodeOptions options, size_t limit,
                      std::vector<Token>& tokens) {
  if (tokens.size() > counted_tokens(limit)) throw PromptTooLong(std::nullopt, limit);
  const auto more = tokenizer.encode_within(counted_tokens(limit) - tokens.size(), text, options);
  if (!more) throw PromptTooLong(std::nullopt, limit);
  tokens.insert(tokens.end(), more->begin(), more->end());
}

void check_chat_size(const Tokenizer& tokenizer, const ChatRequest& request, std::string_view think_close) {
  // Chats with fewer bytes than this for each token of the limit are cheap to render, and most of them fit.
  constexpr size_t kUsualTokenBytes = 8;
  constexpr size_t kBytesOfATurn = 32;
  std::vector<std::string_view> texts;
  for (const Message& message : request.messages) {
    texts.push_back(sure_text(message, think_close));
    for (const PastCall& call : message.calls) texts.push_back(call.arguments);
  }
  std::string tools;
  for (const Tool& tool : request.offer.tools) {
    if (!tool.is_deferred) tools += tool.name + tool.description + json_text(*tool.parameters);
  }
  texts.push_back(tools);
  size_t bytes = 0;
  for (const std::string_view text : texts) bytes += text.size() + kBytesOfATurn;
  if (bytes / kUsualTokenBytes <= request.max_prompt_tokens) return;

  size_t left = counted_tokens(request.max_prompt_tokens);
  for (const std::string_view text : texts) {
    const auto tokens = tokenizer.encode_within(left, text, {.add_bos = false});
    // The template's markup around a text takes at least one more token.
    if (!tokens || tokens->size() >= left) throw PromptTooLong(std::nullopt, request.max_prompt_tokens);
    left -= tokens->size() + 1;
  }
}

}  // namespace trivet
