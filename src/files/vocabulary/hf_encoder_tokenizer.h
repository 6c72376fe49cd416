// The tokenizers of encoders in a tokenizer.json: BERT's WordPiece, and XLM-RoBERTa's Unigram.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "files/metadata.h"

namespace trivet {

/// If the tokenizer is one of these, sets the keys that say how it cuts a text, and returns true. Throws for
/// a step or a setting that no key can express.
bool read_encoder_pipeline(const nlohmann::json& tokenizer, Metadata& metadata);

}  // namespace trivet
