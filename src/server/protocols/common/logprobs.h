// Log-probabilities in JSON.
#pragma once

#include <span>
#include <string>

#include "generation/job.h"
#include "text/json/json.h"
#include "text/tokenizer/tokenizer.h"

namespace trivet {

/// How many of the likeliest tokens a request may ask for.
inline constexpr int kMaxLogprobs = 20;

/// A list with each token's id, text, bytes and log-probability, and the same of its likeliest alternatives.
Json list_logprobs(const Tokenizer& tokenizer, std::span<const Choice> choices);

/// A token's text as a key. Parts of characters are spelled in hexadecimal, since as U+FFFD they would all be
/// one key.
std::string token_key(const Tokenizer& tokenizer, Token token);

}  // namespace trivet
