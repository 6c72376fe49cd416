#pragma once

#include <vector>

#include "format/model_file.h"
#include "models/settings.h"

namespace trivet {

/// The numbers of a rotary position embedding.
struct Rotation {
  std::vector<float> frequencies;  ///< one for each rotated pair
  float magnitude = 1;
};

/// Applies linear or YaRN scaling as transformers does, and then divides by `divisors`, if there are any:
/// that tensor is how GGUF stores Llama 3's scaling.
Rotation read_rotation(Settings& settings, int head_size, int trained_context, const Tensor* divisors);

}  // namespace trivet
