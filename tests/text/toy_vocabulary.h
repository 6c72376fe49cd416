#pragma once

#include <string>

#include "files/metadata.h"
#include "text/token.h"

namespace trivet {

// Both toy vocabularies start with these, and have a token for every byte.
constexpr Token kToyBos = 0;    ///< <s>
constexpr Token kToyEos = 1;    ///< </s>
constexpr Token kToyUser = 2;   ///< <|user|>
constexpr Token kToyThink = 3;  ///< <think>, which is user-defined

/// Merges runs of "a" and of spaces.
Metadata toy_byte_level(const std::string& pre_tokenizer);
Metadata toy_sentence_piece();

}  // namespace trivet
