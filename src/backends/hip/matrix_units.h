// AMD's matrix instructions, and the units of kernels/matrix/amd_units.h on them.
#pragma once

#include "backends/hip/thread.h"

#include "kernels/matrix/amd_units.h"

namespace trivet::hip {

template <class Value, int kCount>
using Vector __attribute__((ext_vector_type(kCount))) = Value;

/// Passes a lane's words to `builtin` as F16, and its sums as a vector.
template <size_t kWords, size_t kSums, class Builtin>
TRIVET_DEVICE std::array<float, kSums> with_vectors(const std::array<uint32_t, kWords>& a,
                                                    const std::array<uint32_t, kWords>& b,
                                                    const std::array<float, kSums>& sums, Builtin builtin) {
  using F16Vector = Vector<_Float16, 2 * kWords>;
  return std::bit_cast<std::array<float, kSums>>(builtin(
      std::bit_cast<F16Vector>(a), std::bit_cast<F16Vector>(b), std::bit_cast<Vector<float, kSums>>(sums)));
}

// Every kernel is in every architecture's code. Where the instruction is missing, the kernel is empty.

struct Wmma3 {
#ifdef __GFX11__
  static constexpr bool kIsCompiled = true;

  static TRIVET_DEVICE auto run(const auto& /*t*/, const auto& a, const auto& b, const auto& sums) {
    return with_vectors(a, b, sums, [](auto x, auto y, auto z) {
      return __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(x, y, z);
    });
  }
#else
  static constexpr bool kIsCompiled = false;
#endif
};

struct Wmma4 {
#if defined(__gfx1200__) || defined(__gfx1201__)
  static constexpr bool kIsCompiled = true;

  static TRIVET_DEVICE auto run(const auto& /*t*/, const auto& a, const auto& b, const auto& sums) {
    return with_vectors(a, b, sums, [](auto x, auto y, auto z) {
      return __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(x, y, z);
    });
  }
#else
  static constexpr bool kIsCompiled = false;
#endif
};

struct Mfma {
#if defined(__gfx908__) || defined(__gfx90a__) || defined(__gfx942__) || defined(__gfx950__)
  static constexpr bool kIsCompiled = true;

  static TRIVET_DEVICE auto run(const auto& /*t*/, const auto& a, const auto& b, const auto& sums) {
    return with_vectors(a, b, sums, [](auto x, auto y, auto z) {
      return __builtin_amdgcn_mfma_f32_16x16x16f16(x, y, z, 0, 0, 0);
    });
  }
#else
  static constexpr bool kIsCompiled = false;
#endif
};

template <template <class> class Unit, class Instruction>
struct HipUnit : Unit<Instruction> {
  /// As an F16, the bits 0x6400 | byte equal 1024 + byte, so a pair of codes takes three instructions.
  template <class Decoded>
  static TRIVET_DEVICE kernels::Words2 four_f16(const Decoded& weights, int i, float factor) {
    using Pair = Vector<_Float16, 2>;
    constexpr bool kSigned = !Decoded::kHasOffset;
    const uint32_t bytes = kSigned ? weights.words[i] ^ 0x80808080U : weights.words[i];
    const Pair zero = static_cast<_Float16>(kSigned ? 1024 + 128 : 1024);
    const Pair scale = static_cast<_Float16>(weights.scale(i / 4) * factor);
    const Pair offset = static_cast<_Float16>(weights.offset(i / 4) * factor);
    const auto widen = [&](uint32_t selector) {
      const Pair codes = std::bit_cast<Pair>(__builtin_amdgcn_perm(0x64646464U, bytes, selector)) - zero;
      return std::bit_cast<uint32_t>(kSigned ? codes * scale : codes * scale + offset);
    };
    return {{widen(0x04010400), widen(0x04030402)}};
  }
};

}  // namespace trivet::hip
