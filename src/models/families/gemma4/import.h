// Gemma 4 as transformers stores it.
#pragma once

#include <vector>

#include "models/import/huggingface/model_class.h"

namespace trivet::gemma4 {

inline constexpr std::string_view kActivation = "gelu_pytorch_tanh";
/// Of the layers without a window.
inline constexpr float kGlobalRopeBase = 1e6F;

std::vector<HfClass> hf_classes();

}  // namespace trivet::gemma4
