#include "server/protocols/openai/logprobs.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "text/strings/utf8.h"

namespace trivet {
namespace {

std::string_view token_bytes(const Tokenizer& tokenizer, Token token) {
  return token < tokenizer.size() ? tokenizer.spelled_piece(token) : "";
}

/// Parts of characters are spelled in hexadecimal, since as U+FFFD they would all be one key.
std::string token_key(const Tokenizer& tokenizer, Token token) {
  const std::string_view bytes = token_bytes(tokenizer, token);
  if (valid_utf8_prefix(bytes) == bytes.size()) return std::string(bytes);
  std::string key = "bytes:";
  for (const char byte : bytes) key += fmt::format("\\x{:02x}", static_cast<uint8_t>(byte));
  return key;
}

}  // namespace

Json chat_logprobs(const Tokenizer& tokenizer, std::span<const Choice> choices) {
  const auto entry = [&](Token token, float logprob) {
    const std::string_view bytes = token_bytes(tokenizer, token);
    return Json{
        {"token", bytes}, {"logprob", logprob}, {"bytes", std::vector<uint8_t>(bytes.begin(), bytes.end())}};
  };
  Json content = Json::array();
  for (const auto& [token, logprob, top] : choices) {
    Json& likeliest = content.emplace_back(entry(token, logprob))["top_logprobs"] = Json::array();
    for (const Candidate other : top) likeliest.push_back(entry(other.id, other.logit));
  }
  return {{"content", std::move(content)}, {"refusal", nullptr}};
}

Json text_logprobs(const Tokenizer& tokenizer, std::span<const Choice> choices, size_t& offset) {
  const auto starts_character = [](char byte) { return (byte & 0xC0) != 0x80; };
  Json result;
  for (const char* key : {"tokens", "token_logprobs", "top_logprobs", "text_offset"})
    result[key] = Json::array();
  for (const auto& [token, logprob, top] : choices) {
    const std::string chosen = token_key(tokenizer, token);
    result["tokens"].push_back(chosen);
    result["token_logprobs"].push_back(logprob);
    Json& likeliest = result["top_logprobs"].emplace_back(Json::object());
    for (const Candidate other : top) likeliest.emplace(token_key(tokenizer, other.id), other.logit);
    likeliest[chosen] = logprob;
    result["text_offset"].push_back(offset);
    // A control token adds nothing to the text.
    if (token < tokenizer.size()) offset += std::ranges::count_if(tokenizer.piece(token), starts_character);
  }
  return result;
}

}  // namespace trivet
