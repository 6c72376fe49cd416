#pragma once

#include <cstdint>
#include <nlohmann/json_fwd.hpp>

#include "format/metadata.h"

namespace trivet {

/// Sets the tokens, their types, the merges and, for SentencePiece, the scores from a tokenizer.json
/// whose pipeline has been read into `metadata`.
void read_hf_vocabulary(const nlohmann::json& tokenizer, int64_t vocabulary_size, Metadata& metadata);

}  // namespace trivet
