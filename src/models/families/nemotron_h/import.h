// Nemotron-H as transformers and NVIDIA store it.
#pragma once

#include <vector>

#include "models/import/huggingface/model_class.h"

namespace trivet::nemotron_h {

std::vector<HfClass> hf_classes();

}  // namespace trivet::nemotron_h
