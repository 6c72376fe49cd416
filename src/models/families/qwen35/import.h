// Qwen3.5 as transformers and Ollama store it.
#pragma once

#include <vector>

#include "files/model_file.h"
#include "models/import/huggingface/model_class.h"

namespace trivet::qwen35 {

std::vector<HfClass> hf_classes();

void repair_ollama(ModelFile& model);

}  // namespace trivet::qwen35
