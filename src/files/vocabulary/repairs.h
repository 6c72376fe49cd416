#pragma once

#include <string_view>

#include "files/metadata.h"

namespace trivet {

/// Fills in what Ollama's converter, and llama.cpp's older ones, leave out of a GGUF file's tokenizer or
/// label wrongly. Keys of the wrong type are left for the Tokenizer to refuse. A byte-level vocabulary that
/// names no pre-tokenizer, and is no well-known one, gets `usual_pre_tokenizer`.
void repair_tokenizer(Metadata& metadata, std::string_view usual_pre_tokenizer = {});

}  // namespace trivet
