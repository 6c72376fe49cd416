#include "text/tokenizer/known_markers.h"

#include <algorithm>
#include <array>
#include <map>
#include <string_view>
#include <vector>

#include "text/tokenizer/vocabulary.h"

namespace trivet {
namespace {

namespace keys = tokenizer_keys;

/// The markers at which llama.cpp ends generation.
constexpr auto kUsualEnds = std::to_array<std::string_view>({
    // End of text.
    "</s>",
    "<eos>",
    "[EOS]",
    "<|endoftext|>",
    "<|end_of_text|>",
    "<｜end▁of▁sentence｜>",
    // End of turn.
    "<|im_end|>",
    "<|ifm|im_end|>",
    "<|eot_id|>",
    "<|eom_id|>",
    "<|eot|>",
    "<|end|>",
    "<EOT>",
    "_<EOT>",
    "▁<EOT>",
    "[EOT]",
    "<end_of_turn>",
    "<end_of_utterance>",
    "<turn|>",
    "[e~[",
    "<|return|>",
    "<|flush|>",
    // End of a turn that waits for a tool's result.
    "<|call|>",
    "<|calls|>",
    "<|tool_response>",
    // End of a code completion: padding, or the start of the next file or repository.
    "<|fim_pad|>",
    "<fim-pad>",
    "<fim_pad>",
    "<PAD>",
    "[PAD]",
    "<|file_sep|>",
    "<|plamo:file_separator|>",
    "<|repo_name|>",
    "<|fim_repo|>",
    "<fim-repo>",
    "<reponame>",
    "<REPO>",
});

constexpr auto kMessageMarkers = std::to_array<std::string_view>(
    {"<|start|>", "<|channel|>", "<|constrain|>", "<|message|>", "<|end|>", "<|call|>", "<|return|>"});

/// The added token with this spelling, or kNoToken.
Token find_added(const Vocabulary& vocabulary, std::string_view spelling) {
  for (Token token = 0; token < vocabulary.size(); ++token) {
    const TokenType type = vocabulary.type(token);
    const bool is_added = type == TokenType::Control || type == TokenType::UserDefined;
    if (is_added && vocabulary.spelling(token) == spelling) return token;
  }
  return kNoToken;
}

}  // namespace

std::set<Token> find_reply_ends(const Metadata& metadata, const Vocabulary& vocabulary) {
  std::set<Token> ends;
  for (const char* key : {keys::kEos, keys::kEndOfTurn, keys::kEndOfMessage, keys::kFimPadding,
                          keys::kFimRepository, keys::kFimSeparator}) {
    if (const auto token = named_token(metadata, key)) ends.insert(*token);
  }
  for (const char* key : {keys::kEndTokens, keys::kOllamaEndTokens}) {
    for (const Token token : listed_tokens(metadata, key)) ends.insert(token);
  }

  std::map<std::string_view, Token> markers;
  for (Token token = 0; token < vocabulary.size(); ++token) {
    const std::string_view spelling = vocabulary.spelling(token);
    if (spelling.empty() || std::string_view(">[]").find(spelling.back()) == std::string_view::npos) continue;
    // To Qwen, "</s>" is a normal token: the HTML tag.
    if (spelling == "</s>" && vocabulary.type(token) == TokenType::Normal) continue;
    if (std::ranges::find(kUsualEnds, spelling) == kUsualEnds.end()) continue;
    ends.insert(token);
    markers.emplace(spelling, token);
  }

  // In harmony and its like, "<|end|>" only ends one of a reply's messages, whatever the file says.
  const bool has_messages = (markers.contains("<|call|>") && markers.contains("<|return|>")) ||
                            (markers.contains("<|calls|>") && markers.contains("<|flush|>"));
  if (has_messages && markers.contains("<|end|>")) ends.erase(markers.at("<|end|>"));
  return ends;
}

std::vector<Token> find_message_markers(const Vocabulary& vocabulary) {
  std::vector<Token> tokens;
  for (const std::string_view marker : kMessageMarkers) {
    if (tokens.emplace_back(find_added(vocabulary, marker)) == kNoToken) return {};
  }
  return tokens;
}

}  // namespace trivet
