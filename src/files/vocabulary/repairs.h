#pragma once

#include "files/metadata.h"

namespace trivet {

/// Fills in what Ollama's converter, and llama.cpp's older ones, leave out of a GGUF file's tokenizer or
/// label wrongly. Keys of the wrong type are left for the Tokenizer to refuse.
void repair_tokenizer(Metadata& metadata);

}  // namespace trivet
