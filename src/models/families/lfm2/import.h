// LFM2 as transformers stores it.
#pragma once

#include <vector>

#include "models/import/huggingface/model_class.h"

namespace trivet::lfm2 {

std::vector<HfClass> hf_classes();

}  // namespace trivet::lfm2
