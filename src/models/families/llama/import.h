// Llama and Mistral, as transformers and Ollama store them.
#pragma once

#include <vector>

#include "files/model_file.h"
#include "models/import/huggingface/model_class.h"

namespace trivet::llama {

std::vector<HfClass> hf_classes();

void repair_ollama(ModelFile& model);

}  // namespace trivet::llama
