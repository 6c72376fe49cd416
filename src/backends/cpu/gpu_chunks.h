// Decodes weights in the GPUs' layout with the GPU kernels' own format traits, which serve every format.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "quant/tensor_type.h"

namespace trivet::cpu {

/// 32 weights: weight i = scales[i / 16] * code i + offsets[i / 16].
struct DecodedChunk {
  std::array<uint32_t, 8> codes;  ///< four signed bytes each
  std::array<float, 2> scales;
  std::array<float, 2> offsets;
};

/// Decodes some of the `chunks` of a row in a quantized format, from number `first` on.
void decode_gpu_chunks(TensorType type, const std::byte* row, int chunks, int first,
                       std::span<DecodedChunk> decoded);

size_t gpu_row_stride(TensorType type, int columns);

}  // namespace trivet::cpu
