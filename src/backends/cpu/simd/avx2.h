// The primitives of portable.h for AVX2, with or without AVX-VNNI.
#pragma once

#include <immintrin.h>

#include "backends/cpu/simd/vectors.h"

namespace trivet::cpu {

inline constexpr int kIntegerTileTokens = 4;
inline constexpr int kFloatTileTokens = 6;

template <class Vector>
__m256i native(Vector value) {
  return std::bit_cast<__m256i>(value);
}

inline Floats multiply_add(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }

inline Words load_shorts(const void* from) {
  return std::bit_cast<Words>(_mm256_cvtepu16_epi32(load<__m128i>(from)));
}

inline Ints load_bytes(const int8_t* from) {
  return std::bit_cast<Ints>(_mm256_cvtepi8_epi32(_mm_loadu_si64(from)));
}

inline void store_bytes(Ints value, int8_t* to) {
  const __m128i shorts =
      _mm_packs_epi32(_mm256_castsi256_si128(native(value)), _mm256_extracti128_si256(native(value), 1));
  _mm_storeu_si64(to, _mm_packs_epi16(shorts, shorts));
}

inline Floats load_f16(const void* from) { return _mm256_cvtph_ps(load<__m128i>(from)); }

inline void store_f16(Floats value, uint16_t* to) {
  store(_mm256_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT), to);
}

#if defined(__AVXVNNI__)

/// Adds to each lane the products of its four unsigned bytes of `codes` and signed bytes of `x`.
inline Ints add_byte_products(Ints sum, Words codes, Words x) {
  return std::bit_cast<Ints>(_mm256_dpbusd_avx_epi32(native(sum), native(codes), native(x)));
}

#else

inline Pairs multiply_bytes(Words codes, Words x) {
  return std::bit_cast<Pairs>(_mm256_maddubs_epi16(native(codes), native(x)));
}

inline Pairs multiply_signed_bytes(Words codes, Words x) {
  return multiply_bytes(std::bit_cast<Words>(_mm256_abs_epi8(native(codes))),
                        std::bit_cast<Words>(_mm256_sign_epi8(native(x), native(codes))));
}

inline Ints add_pairs(Pairs pairs) {
  return std::bit_cast<Ints>(_mm256_madd_epi16(native(pairs), _mm256_set1_epi16(1)));
}

#endif

}  // namespace trivet::cpu
