// One token's activations in local memory, in the two forms that Matvec multiplies weights with.
//
// Both hold each chunk of 32 values under a scale of its own, in planes of 16 bytes a chunk as weights are.
// Four neighbouring lanes put a chunk, eight values each.
#pragma once

#include "kernels/formats/chunk.h"
#include "kernels/reduce.h"

namespace trivet::kernels {

/// The words that a lane may have in flight. Intel's narrow sub-groups have no registers to spare, so there a
/// loop that is `crowded` with other values gets fewer.
template <Thread T>
constexpr int load_registers(bool crowded) {
  return crowded && T::kLanes <= 16 ? T::kLoadRegisters * 3 / 4 : T::kLoadRegisters;
}

/// Signed bytes, for packed integer dot products with a quantized format's codes.
template <Thread T>
struct Int8Input {
  std::byte* memory;
  int chunks;

  static constexpr int bytes(int chunk_count) { return round_up(40 * chunk_count, 16); }

  TRIVET_DEVICE void put(const T& t, int piece, const Floats8& values) const {
    const AbsMax abs_max = abs_max_of_chunk(t, values);
    const Words2 codes = to_int8<T>(values, abs_max.factor_to<T>(127));
    const int sum = sum_lanes<4>(t, sum_of_bytes<T>(codes));
    const int chunk = piece / 4;
    if (chunk >= chunks) return;
    const float scale = abs_max.value() * (1.0F / 127);
    element<Words2>(memory + piece % 4 / 2 * 16 * chunks, 2 * chunk + piece % 2) = codes;
    if (piece % 4 == 0)
      element<Floats2>(memory + 32 * chunks, chunk) = {{scale, scale * static_cast<float>(sum)}};
  }

  template <class Decoded>
  TRIVET_DEVICE float dot(const Decoded& weights, int chunk) const {
    std::array<int, 2> sums{};
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const auto codes = element<Words4>(memory, half * chunks + chunk);
      int& sum = sums[Decoded::kHasTwoScales ? half : 0];
#pragma unroll
      for (int i = 0; i < 4; ++i) sum = T::dot4(weights.words[4 * half + i], codes[i], sum);
    }
    const auto scale_and_sum = element<Floats2>(memory + 32 * chunks, chunk);
    float result = weights.scale(0) * static_cast<float>(sums[0]);
    if constexpr (Decoded::kHasTwoScales) result += weights.scale(1) * static_cast<float>(sums[1]);
    result *= scale_and_sum[0];
    if constexpr (Decoded::kHasOffset) result += weights.offset(1) * scale_and_sum[1];
    if constexpr (Decoded::kHasOffset && Decoded::kHasTwoScales)
      result += (weights.offset(0) - weights.offset(1)) * (scale_and_sum[0] * first_half_sum(chunk));
    return result;
  }

 private:
  TRIVET_DEVICE float first_half_sum(int chunk) const {
    const auto codes = element<Words4>(memory, chunk);
    int sum = 0;
#pragma unroll
    for (int i = 0; i < 4; ++i) sum = T::dot4(codes[i], 0x01010101U, sum);
    return static_cast<float>(sum);
  }
};

constexpr int f16_input_bytes(int chunks) { return round_up(68 * chunks, 16); }

/// F16 values, for float arithmetic with any format.
template <Thread T>
struct F16Input {
  static constexpr float kScaledMax = 1024;

  std::byte* memory;
  int chunks;

  static constexpr int bytes(int chunk_count) { return f16_input_bytes(chunk_count); }

  TRIVET_DEVICE void put(const T& t, int piece, const Floats8& values) const {
    const AbsMax abs_max = abs_max_of_chunk(t, values);
    const int chunk = piece / 4;
    if (chunk >= chunks) return;
    element<Words4>(memory, piece % 4 * chunks + chunk) =
        pack_f16<T>(values, abs_max.factor_to<T>(kScaledMax));
    if (piece % 4 == 0) element<float>(memory + 64 * chunks, chunk) = abs_max.value() / kScaledMax;
  }

  template <class Decoded>
  TRIVET_DEVICE float dot(const Decoded& weights, int chunk) const {
    float sum = 0;
#pragma unroll
    for (int plane = 0; plane < 4; ++plane) {
      const auto f16s = element<Words4>(memory, plane * chunks + chunk);
      const Floats8 values = unpack_f16<T>(f16s);
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        const Floats4 four = weights.template four<T>(2 * plane + half);
#pragma unroll
        for (int i = 0; i < 4; ++i) sum = T::fma(four[i], values[4 * half + i], sum);
      }
    }
    return sum * element<float>(memory + 64 * chunks, chunk);
  }
};

}  // namespace trivet::kernels
