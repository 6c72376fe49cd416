#pragma once

#include "files/model_file.h"

namespace trivet {

/// Gives a GGUF file that Ollama wrote the keys and tensors that llama.cpp's converter would have.
/// Other files stay as they are.
void normalize_ollama(ModelFile& model);

}  // namespace trivet
