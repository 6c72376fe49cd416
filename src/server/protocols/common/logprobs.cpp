#include "server/protocols/common/logprobs.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "text/strings/utf8.h"

namespace trivet {
namespace {

std::string_view token_bytes(const Tokenizer& tokenizer, Token token) {
  return token < tokenizer.size() ? tokenizer.spelled_piece(token) : "";
}

}  // namespace

Json list_logprobs(const Tokenizer& tokenizer, std::span<const Choice> choices) {
  const auto entry = [&](Token token, float logprob) {
    const std::string_view bytes = token_bytes(tokenizer, token);
    return Json{{"id", token},
                {"token", bytes},
                {"logprob", logprob},
                {"bytes", std::vector<uint8_t>(bytes.begin(), bytes.end())}};
  };
  Json list = Json::array();
  for (const auto& [token, logprob, top] : choices) {
    Json& likeliest = list.emplace_back(entry(token, logprob))["top_logprobs"] = Json::array();
    for (const Candidate other : top) likeliest.push_back(entry(other.id, other.logit));
  }
  return list;
}

std::string token_key(const Tokenizer& tokenizer, Token token) {
  const std::string_view bytes = token_bytes(tokenizer, token);
  if (valid_utf8_prefix(bytes) == bytes.size()) return std::string(bytes);
  std::string key = "bytes:";
  for (const char byte : bytes) key += fmt::format("\\x{:02x}", static_cast<uint8_t>(byte));
  return key;
}

}  // namespace trivet
