#pragma once

#include <cstdint>
#include <nlohmann/json_fwd.hpp>

#include "files/metadata.h"

namespace trivet {

/// Throws unless it is a whole number.
int64_t hf_token_id(const nlohmann::json& id);

/// Sets the tokens, their types, the merges and, for SentencePiece and Unigram, the scores from a
/// tokenizer.json whose pipeline has been read into `metadata`.
void read_hf_vocabulary(const nlohmann::json& tokenizer, int64_t vocabulary_size, Metadata& metadata);

}  // namespace trivet
