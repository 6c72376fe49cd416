#pragma once

#include <cstddef>
#include <span>

#include "quant/tensor_type.h"

namespace trivet {

/// Quantizes finite weights, a whole number of blocks, into GGUF's block layout: `row_bytes(type,
/// weights.size())` bytes. Throws for NVFP4, and for the K and IQ formats of 3 bits and fewer, which need an
/// importance matrix to be of use.
void encode_weights(TensorType type, std::span<const float> weights, std::byte* blocks);

}  // namespace trivet
