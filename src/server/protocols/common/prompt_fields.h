// Reads the prompts of text completions.
#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "text/json/fields.h"
#include "text/tokenizer/tokenizer.h"

namespace trivet {

/// The most tokens in all of a request's prompts, unless one context holds more, and in all that it echoes.
inline constexpr size_t kMaxRequestTokens = size_t{1} << 21;

/// The entries of `prompt`: itself if it is a string or has a token id in it, and otherwise those of its
/// list. They point into the body.
std::vector<const Json*> prompt_entries(const Fields& body);

/// Tokenizes each entry: a string, or a list of token ids, among which llama-server's clients put strings
/// too. Throws PromptTooLong if one has more than `limit` tokens.
std::vector<std::vector<Token>> read_prompts(const Fields& body, const Tokenizer& tokenizer, size_t limit);

/// Refuses the member `key`, of which `id` is a part, unless that is an id of the vocabulary.
Token read_token_id(const Fields& body, std::string_view key, const Json& id, const Tokenizer& tokenizer);

}  // namespace trivet
