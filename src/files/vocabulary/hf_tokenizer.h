#pragma once

#include <cstdint>
#include <filesystem>

#include "files/metadata.h"

namespace trivet {

/// Sets the `tokenizer.*` keys from a Hugging Face folder, with the vocabulary padded to
/// `vocabulary_size`. A folder with no tokenizer gets the tokenizer model "none".
/// Throws for a tokenizer that those keys cannot describe.
void read_hf_tokenizer(const std::filesystem::path& folder, int64_t vocabulary_size, Metadata& metadata);

}  // namespace trivet
