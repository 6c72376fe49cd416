// The primitives of portable.h for AVX-512 with VNNI.
#pragma once

#include <immintrin.h>

#include "backends/cpu/simd/vectors.h"

namespace trivet::cpu {

inline constexpr int kIntegerTileTokens = 6;
inline constexpr int kFloatTileTokens = 8;

/// The intrinsics without a mask make GCC 12 warn of an uninitialized value. The instructions are the same.
inline constexpr __mmask16 kAllLanes = 0xFFFF;

template <class Vector>
__m512i native(Vector value) {
  return std::bit_cast<__m512i>(value);
}

inline Floats multiply_add(Floats a, Floats b, Floats c) { return _mm512_fmadd_ps(a, b, c); }

inline Words load_shorts(const void* from) {
  return std::bit_cast<Words>(_mm512_maskz_cvtepu16_epi32(kAllLanes, load<__m256i>(from)));
}

inline Ints load_bytes(const int8_t* from) {
  return std::bit_cast<Ints>(_mm512_maskz_cvtepi8_epi32(kAllLanes, load<__m128i>(from)));
}

inline void store_bytes(Ints value, int8_t* to) {
  store(_mm512_maskz_cvtepi32_epi8(kAllLanes, native(value)), to);
}

inline Floats load_f16(const void* from) { return _mm512_maskz_cvtph_ps(kAllLanes, load<__m256i>(from)); }

inline void store_f16(Floats value, uint16_t* to) {
  store(_mm512_maskz_cvtps_ph(kAllLanes, value, _MM_FROUND_TO_NEAREST_INT), to);
}

/// Adds to each lane the products of its four unsigned bytes of `codes` and signed bytes of `x`.
inline Ints add_byte_products(Ints sum, Words codes, Words x) {
  return std::bit_cast<Ints>(_mm512_dpbusd_epi32(native(sum), native(codes), native(x)));
}

}  // namespace trivet::cpu
