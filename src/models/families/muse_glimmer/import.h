// Muse Glimmer as transformers stores it.
#pragma once

#include <vector>

#include "models/import/huggingface/model_class.h"

namespace trivet::muse_glimmer {

/// Of the norms after the sublayers. GGUF has no key for it.
inline constexpr double kPostNormEpsilon = 1e-8;
/// Every so many layers, one has neither a window nor RoPE.
inline constexpr int kWindowPeriod = 4;

std::vector<HfClass> hf_classes();

}  // namespace trivet::muse_glimmer
