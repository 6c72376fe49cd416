#pragma once

#include <cstddef>
#include <span>

#include "quant/tensor_type.h"

namespace trivet {

/// Decodes as many weights as `weights` holds, a whole number of blocks, from their file form.
void decode_weights(TensorType type, const std::byte* blocks, std::span<float> weights);

}  // namespace trivet
