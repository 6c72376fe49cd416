#include "text/tokenizer/added_tokens.h"

#include "base/fail.h"

namespace trivet {

AddedTokens::AddedTokens(const Vocabulary& vocabulary) {
  // The trie takes some 50 bytes for each of these.
  constexpr size_t kMaxBytes = size_t{8} << 20;
  size_t bytes = 0;
  for (Token token = 0; token < vocabulary.size(); ++token) {
    const TokenType type = vocabulary.type(token);
    const bool is_control = type == TokenType::Control || type == TokenType::Unknown;
    if (!is_control && type != TokenType::UserDefined) continue;
    bytes += vocabulary.spelling(token).size();
    if (bytes > kMaxBytes)
      fail("the model's added tokens are longer than the limit of {} MiB together; use another file",
           kMaxBytes >> 20);
    add(vocabulary.spelling(token), {token, is_control});
  }
}

std::optional<AddedTokens::Match> AddedTokens::find(std::string_view text, const IsQuoted& is_quoted,
                                                    size_t start) const {
  for (; start < text.size(); ++start) {
    if (!first_bytes_[static_cast<uint8_t>(text[start])]) continue;
    if (const auto found = match(text, is_quoted, start)) return found;
  }
  return std::nullopt;
}

void AddedTokens::add(std::string_view spelling, Node leaf) {
  if (spelling.empty()) return;
  first_bytes_.set(static_cast<uint8_t>(spelling.front()));
  size_t node = 0;
  for (const char byte : spelling) {
    const auto [entry, is_new] = edges_.try_emplace(edge(node, byte), nodes_.size());
    if (is_new) nodes_.emplace_back();
    node = entry->second;
  }
  if (nodes_[node].token == kNoToken) nodes_[node] = leaf;
}

std::optional<AddedTokens::Match> AddedTokens::match(std::string_view text, const IsQuoted& is_quoted,
                                                     size_t start) const {
  std::optional<Match> longest;
  size_t node = 0;
  bool has_quoted = false;
  for (size_t end = start + 1; end <= text.size(); ++end) {
    const auto entry = edges_.find(edge(node, text[end - 1]));
    if (entry == edges_.end()) break;
    node = entry->second;
    const auto [token, is_control] = nodes_[node];
    has_quoted = has_quoted || is_quoted(end - 1);
    if (token == kNoToken || (is_control && has_quoted)) continue;
    longest = Match{token, start, end};
  }
  return longest;
}

}  // namespace trivet
