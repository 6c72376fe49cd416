// From a decoded chunk to the F16 values that tensor cores multiply.
#pragma once

#include "backends/cuda/thread.cuh"
#include "kernels/matmul/tile.h"

namespace trivet::cuda {

template <class Decoded>
TRIVET_DEVICE kernels::Words2 codes_to_f16(const Decoded& weights, int i, float factor) {
  using T = CudaThread;
  // As an F16, the bits 0x6400 | byte equal 1024 + byte.
  constexpr bool kSigned = !Decoded::kHasOffset;
  const uint32_t bytes = kSigned ? weights.words[i] ^ 0x80808080U : weights.words[i];
  const __half2 zero = T::as_half2(kSigned ? 0x64806480U : 0x64006400U);
  const __half2 scale = __float2half2_rn(weights.scale(i / 4) * factor);
  const auto widen = [&](uint32_t selector) {
    const __half2 codes = __hsub2(T::as_half2(__byte_perm(bytes, 0x64646464U, selector)), zero);
    return T::as_word(kSigned ? __hmul2(codes, scale)
                              : __hfma2(codes, scale, __float2half2_rn(weights.offset(i / 4) * factor)));
  };
  return {{widen(0x4140), widen(0x4342)}};
}

/// As F16 values, MXFP4's levels have zeros in their low bytes, so one byte lookup converts them.
TRIVET_DEVICE kernels::Words2 codes_to_f16(const kernels::MXFP4::Decoded& weights, int i, float factor) {
  using T = CudaThread;
  constexpr uint64_t kHighBytes = 0x4E4C4A4846444000U;  // of 0, 2, 4, 6, 8, 12, 16 and 24
  const uint32_t bytes =
      T::look_up<kHighBytes, kHighBytes | 0x8080808080808080U>(weights.nibbles[i / 2])[i % 2];
  const __half2 scale = __float2half2_rn(weights.scale(0) * factor);
  const auto widen = [&](uint32_t selector) {
    return T::as_word(__hmul2(T::as_half2(__byte_perm(bytes, 0, selector)), scale));
  };
  return {{widen(0x1404), widen(0x3424)}};
}

/// Weights 4i to 4i + 3 of a chunk as F16, times kF16WeightScale.
template <class Format>
TRIVET_DEVICE kernels::Words2 four_f16(const typename Format::Decoded& weights, int i) {
  using T = CudaThread;
  if constexpr (kernels::Quantized<Format>) {
    return codes_to_f16(weights, i, kernels::kF16WeightScale<Format>);
  } else if constexpr (Format::kType == TensorType::F16) {
    // Adding zero makes this a new value. Given a mere copy, ptxas 13.0 moves the next slab's weights into
    // its register while an asynchronous product still reads it.
    const auto renew = [](uint32_t word) { return T::as_word(__hadd2(T::as_half2(word), T::as_half2(0))); };
    return {{renew(weights.word(2 * i)), renew(weights.word(2 * i + 1))}};
  } else {
    const kernels::Floats4 four = weights.template four<T>(i);
    return {{T::pack_f16(four[0], four[1]), T::pack_f16(four[2], four[3])}};
  }
}

}  // namespace trivet::cuda
