#pragma once

#include <cstdint>

#include "files/model_file.h"

namespace trivet {

/// GGUF's number for F8_E4M3: 8-bit floats, which llama.cpp's converter keeps from FP8 checkpoints.
inline constexpr uint32_t kFp8TypeNumber = 43;

/// Views a tensor of F8_E4M3 bytes as F16, which holds each of its values exactly. No kernel reads FP8.
Tensor fp8_as_f16(const Tensor& bytes);

}  // namespace trivet
