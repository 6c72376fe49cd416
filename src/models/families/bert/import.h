// BERT, XLM-RoBERTa and nomic-bert as transformers stores them.
#pragma once

#include <vector>

#include "models/import/huggingface/model_class.h"

namespace trivet::bert {

inline constexpr float kNomicRopeBase = 1000;

std::vector<HfClass> hf_classes();

}  // namespace trivet::bert
