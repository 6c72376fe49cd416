#include "text/tokenizer/added_tokens.h"

#include <set>
#include <string>

#include "base/ascii.h"
#include "base/fail.h"

namespace trivet {
namespace {

/// Phi-3's markers take the white space after them (Hugging Face's `rstrip`). GGUF has no key for that, so
/// the model is known by its name, as in llama.cpp.
bool markers_strip_spaces(const Metadata& metadata) {
  const auto* given = metadata.find_if_type<std::string>("general.name");
  const std::string name = given != nullptr ? ascii_upper(*given) : "";
  return metadata.get<std::string>(tokenizer_keys::kModel) == "llama" &&
         (name.find("PHI-3") != std::string::npos || name.find("PHI 3") != std::string::npos ||
          name.find("PHI3") != std::string::npos);
}

/// Quoted spaces stay, so that a message keeps its indentation.
bool is_strippable(std::string_view text, const IsQuoted& is_quoted, size_t place) {
  constexpr std::string_view kSpaces = " \t\n\v\f\r";
  return kSpaces.find(text[place]) != std::string_view::npos && !is_quoted(place);
}

std::set<Token> token_set(const Metadata& metadata, std::string_view key) {
  const std::vector<Token> tokens = listed_tokens(metadata, key);
  return {tokens.begin(), tokens.end()};
}

}  // namespace

AddedTokens::AddedTokens(const Metadata& metadata, const Vocabulary& vocabulary) {
  // A limit on the added tokens' total length. The trie takes some 50 bytes for each of their bytes.
  constexpr size_t kMaxBytes = size_t{8} << 20;
  const std::set<Token> before = token_set(metadata, tokenizer_keys::kLeftStripTokens);
  const std::set<Token> after = token_set(metadata, tokenizer_keys::kRightStripTokens);
  const bool strips_spaces = after.empty() && markers_strip_spaces(metadata);
  size_t bytes = 0;
  for (Token token = 0; token < vocabulary.size(); ++token) {
    const TokenType type = vocabulary.type(token);
    const bool is_control = type == TokenType::Control || type == TokenType::Unknown;
    if (!is_control && type != TokenType::UserDefined) continue;
    bytes += vocabulary.spelling(token).size();
    if (bytes > kMaxBytes)
      fail("the model's added tokens are longer than the limit of {} MiB together; use another file",
           kMaxBytes >> 20);
    const std::string_view spelling = vocabulary.spelling(token);
    const bool is_marker = spelling != "<s>" && spelling != "<unk>" && spelling != "<|endoftext|>";
    add(spelling,
        {token, is_control, before.contains(token), after.contains(token) || (strips_spaces && is_marker)});
  }
}

std::optional<AddedTokens::Match> AddedTokens::find(std::string_view text, const IsQuoted& is_quoted,
                                                    size_t start) const {
  for (size_t place = start; place < text.size(); ++place) {
    if (!first_bytes_[static_cast<uint8_t>(text[place])]) continue;
    if (const auto found = match(text, is_quoted, place, start)) return found;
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
                                                     size_t start, size_t earliest) const {
  std::optional<Match> longest;
  Node leaf;
  size_t node = 0;
  bool has_quoted = false;
  for (size_t end = start + 1; end <= text.size(); ++end) {
    const auto entry = edges_.find(edge(node, text[end - 1]));
    if (entry == edges_.end()) break;
    node = entry->second;
    has_quoted = has_quoted || is_quoted(end - 1);
    if (nodes_[node].token == kNoToken || (nodes_[node].is_control && has_quoted)) continue;
    leaf = nodes_[node];
    longest = Match{leaf.token, start, end};
  }
  while (leaf.strips_before && longest->start > earliest &&
         is_strippable(text, is_quoted, longest->start - 1))
    --longest->start;
  while (leaf.strips_after && longest->end < text.size() && is_strippable(text, is_quoted, longest->end))
    ++longest->end;
  return longest;
}

}  // namespace trivet
