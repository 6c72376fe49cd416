// Granite as transformers stores it.
#pragma once

#include <vector>

#include "models/import/huggingface/model_class.h"

namespace trivet::granite {

std::vector<HfClass> hf_classes();

}  // namespace trivet::granite
