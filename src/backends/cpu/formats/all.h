#pragma once

#include "backends/cpu/formats/codebook_blocks.h"
#include "backends/cpu/formats/floats.h"
#include "backends/cpu/formats/k_blocks.h"
#include "backends/cpu/formats/level_blocks.h"
#include "backends/cpu/formats/low_bit_blocks.h"
#include "backends/cpu/formats/small_blocks.h"

namespace trivet::cpu {

template <class... Format>
struct FormatList {
  static_assert(sizeof...(Format) == kTensorTypes.size(), "the CPU backend lacks a weight format");

  /// Calls `work.operator()<Format>()` with the format of `type`.
  template <class Work>
  static void visit(TensorType type, const Work& work) {
    ((type == Format::kType ? work.template operator()<Format>() : void()), ...);
  }
};

using Formats = FormatList<F32, F16, BF16, Q8_0, Q4_0, Q5_0, Q4_K, Q5_K, Q6_K, MXFP4, Q4_1, Q5_1, Q2_K, Q3_K,
                           IQ4_NL, IQ4_XS, IQ3_S, IQ3_XXS, IQ2_S, IQ2_XS, IQ2_XXS, IQ1_M, IQ1_S, Q2_0, Q1_0,
                           Nvfp4<TensorType::NVFP4>, Nvfp4<TensorType::ScaledNVFP4>>;

}  // namespace trivet::cpu
