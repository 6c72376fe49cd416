// gpt-oss as transformers and Ollama store it. Its experts are in a float format or in MXFP4.
#pragma once

#include <vector>

#include "files/model_file.h"
#include "models/import/huggingface/model_class.h"

namespace trivet::gpt_oss {

std::vector<HfClass> hf_classes();

void repair_ollama(ModelFile& model);

}  // namespace trivet::gpt_oss
