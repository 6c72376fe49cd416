#pragma once

#include <cstddef>
#include <span>

#include "quant/tensor_type.h"

namespace trivet {

/// Dequantizes `weights.size()` weights, a whole number of blocks, from GGUF's block layout.
void decode_weights(TensorType type, const std::byte* blocks, std::span<float> weights);

}  // namespace trivet
