// Gemma 3 as transformers and Ollama store it, and the settings that its files leave out.
#pragma once

#include <string_view>
#include <vector>

#include "files/model_file.h"
#include "models/import/huggingface/model_class.h"

namespace trivet::gemma3 {

/// Every so many layers, one has no window.
inline constexpr int kWindowPeriod = 6;
/// Of the layers without a window.
inline constexpr float kGlobalRopeBase = 1e6F;
inline constexpr int kLayersOf27B = 62;
inline constexpr std::string_view kActivation = "gelu_pytorch_tanh";

std::vector<HfClass> hf_classes();

void repair_ollama(ModelFile& model);

}  // namespace trivet::gemma3
