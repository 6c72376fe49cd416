// Qwen3 as transformers stores it.
#pragma once

#include <vector>

#include "models/import/huggingface/model_class.h"

namespace trivet::qwen3 {

std::vector<HfClass> hf_classes();

}  // namespace trivet::qwen3
