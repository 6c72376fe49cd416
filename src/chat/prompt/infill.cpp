#include "chat/prompt/infill.h"

#include <algorithm>
#include <initializer_list>
#include <string_view>

#include "base/fail.h"
#include "chat/prompt/prompt_limit.h"
#include "files/vocabulary/keys.h"
#include "text/tokenizer/vocabulary.h"

namespace trivet {
namespace {

using InfillNames = std::initializer_list<std::string_view>;

/// Few files name these tokens in a key, so most are found by their spelling.
std::optional<Token> find_infill_token(const Metadata& metadata, InfillNames keys, InfillNames spellings) {
  for (const std::string_view key : keys) {
    if (const std::optional<Token> token = named_token(metadata, key)) return token;
  }
  const auto& tokens = metadata.get<std::vector<std::string>>(tokenizer_keys::kTokens);
  const auto found = std::ranges::find_first_of(tokens, spellings);
  return found != tokens.end() ? std::optional(static_cast<Token>(found - tokens.begin())) : std::nullopt;
}

}  // namespace

InfillFormat::InfillFormat(const Tokenizer& tokenizer, const Metadata& metadata)
    : tokenizer_(tokenizer),
      prefix_(find_infill_token(metadata,
                                {"tokenizer.ggml.fim_pre_token_id", "tokenizer.ggml.prefix_token_id"},
                                {"<|fim_prefix|>", "<fim_prefix>", "<fim-prefix>", "<｜fim▁begin｜>",
                                 "▁<PRE>", "<PRE>", "<|code_prefix|>", "<|prefix|>"})),
      suffix_(find_infill_token(metadata,
                                {"tokenizer.ggml.fim_suf_token_id", "tokenizer.ggml.suffix_token_id"},
                                {"<|fim_suffix|>", "<fim_suffix>", "<fim-suffix>", "<｜fim▁hole｜>", "▁<SUF>",
                                 "<SUF>", "<|code_suffix|>", "<|suffix|>"})),
      middle_(find_infill_token(metadata,
                                {"tokenizer.ggml.fim_mid_token_id", "tokenizer.ggml.middle_token_id"},
                                {"<|fim_middle|>", "<fim_middle>", "<fim-middle>", "<｜fim▁end｜>", "▁<MID>",
                                 "<MID>", "<|code_middle|>", "<|middle|>"})),
      repository_(find_infill_token(metadata, {tokenizer_keys::kFimRepository},
                                    {"<|repo_name|>", "<|fim_repo|>", "<reponame>"})),
      file_(find_infill_token(metadata, {tokenizer_keys::kFimSeparator}, {"<|file_sep|>"})) {}

std::vector<Token> InfillFormat::prompt(const InfillRequest& request, size_t limit) const {
  if (!is_supported())
    fail(
        "this model has no tokens for filling in code; use one that was trained for it, such as "
        "Qwen2.5-Coder");
  std::vector<Token> tokens;
  const auto append = [&](std::optional<Token> marker, std::string_view text) {
    if (marker) tokens.push_back(*marker);
    append_to_prompt(tokenizer_, text, {.add_bos = false, .parse_special = false}, limit, tokens);
  };
  if (tokenizer_.adds_bos()) append(tokenizer_.bos(), "");
  if (!request.context.empty()) {
    // Qwen2.5-Coder's layout of a repository, in which the file with the gap comes last.
    if (repository_ && file_) append(repository_, "project\n");
    for (const auto& [name, text] : request.context)
      append(file_, name + "\n" + text + (file_ ? "" : "\n\n"));
    if (file_) append(file_, "current\n");
  }
  append(prefix_, request.prefix);
  append(suffix_, request.suffix);
  append(middle_, "");
  if (tokens.size() > limit) throw PromptTooLong(tokens.size(), limit);
  return tokens;
}

}  // namespace trivet
