// Log-probabilities in OpenAI's two shapes.
#pragma once

#include <span>

#include "generation/job.h"
#include "text/json/json.h"
#include "text/tokenizer/tokenizer.h"

namespace trivet {

/// How many of the likeliest tokens a request may ask for.
inline constexpr int kMaxLogprobs = 20;

Json chat_logprobs(const Tokenizer& tokenizer, std::span<const Choice> choices);
/// `offset` counts the characters before the tokens, and is moved past them.
Json text_logprobs(const Tokenizer& tokenizer, std::span<const Choice> choices, size_t& offset);

}  // namespace trivet
