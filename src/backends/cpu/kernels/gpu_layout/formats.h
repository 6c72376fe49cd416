// Decodes a whole step of a format with vector instructions. kernels/formats describes the planes.
#pragma once

#include "backends/cpu/kernels/gpu_layout/planes.h"
#include "backends/cpu/simd/look_up.h"
#include "quant/level_blocks.h"
#include "quant/tensor_type.h"

namespace trivet::cpu::gpu_layout {

template <TensorType kFileType, InputForm kInputForm = InputForm::Rounded>
struct Decoder {
  static constexpr TensorType kType = kFileType;
  static constexpr InputForm kForm = kInputForm;
};

struct Q8_0 : Decoder<TensorType::Q8_0> {
  static StepWeights<8, 1> decode(const RowStep& at) {
    const std::array halves{at.words<4>(0), at.words<4>(16 * at.chunks)};
    Codes codes;
#pragma GCC unroll 8
    for (int w = 0; w < 8; ++w) codes[w] = halves[w / 4][w % 4] ^ in_each_byte(kSignedByteZero);
    return with_zero<8>(kSignedByteZero, codes, at.f16(32 * at.chunks));
  }
};

struct Q4_0 : Decoder<TensorType::Q4_0> {
  static StepWeights<4, 1> decode(const RowStep& at) {
    return with_zero<4>(8, spread_nibbles<0, true>(at.words<4>(0)), at.f16(16 * at.chunks));
  }
};

struct Q5_0 : Decoder<TensorType::Q5_0> {
  static StepWeights<5, 1> decode(const RowStep& at) {
    const Codes codes =
        add_leftovers<0>(spread_nibbles<1, true>(at.words<4>(0)), at.words<1>(16 * at.chunks));
    return with_zero<5>(16, codes, at.f16(20 * at.chunks));
  }
};

/// Q4_K and Q5_K.
template <TensorType kType, int kBits>
struct WithMinimums : Decoder<kType> {
  static StepWeights<kBits, 1> decode(const RowStep& at) {
    const auto block_word = [&](ptrdiff_t i) { return at.shared_word(16 * at.chunks + 4 * i, 16); };
    const Words place = at.places();
    const Words byte = (place < 4 ? block_word(1) : block_word(2)) >> ((place & 3U) * 8);
    const Words minimum = ((byte >> 6) & 3U) | (((block_word(3) >> (place * 4)) & 15U) << 2);
    const Floats d = at.block_f16(16 * at.chunks, 16);
    const Floats d_minimum = at.block_f16(16 * at.chunks + 2, 16);
    Codes codes = spread_nibbles<0>(at.words<4>(0));
    if constexpr (kBits == 5) codes = add_leftovers<4>(codes, at.words<1>(18 * at.chunks));
    return {codes, {d * to_floats(byte & 63U)}, {-d_minimum * to_floats(minimum)}};
  }
};

struct Q6_K : Decoder<TensorType::Q6_K> {
  static StepWeights<6, 2> decode(const RowStep& at) {
    const Codes codes =
        add_leftovers<0>(spread_nibbles<2, true>(at.words<4>(0)), at.words<2>(16 * at.chunks));
    const Words scales = at.shorts(24 * at.chunks);
    const Floats d = at.block_f16(26 * at.chunks);
    const auto scale = [&](int i) {
      return d * to_floats(std::bit_cast<Ints>(scales << (24 - 8 * i)) >> 24);
    };
    return with_zero<6>(32, codes, scale(0), scale(1));
  }
};

/// The levels of nibbles, plus kZero. Each byte holds two neighbouring weights, so the even ones come first.
template <class Block, int kZero>
Codes look_up_levels(const std::array<Words, 4>& nibbles) {
  static constexpr ByteTable kTable = [] {
    ByteTable table{};
    for (size_t i = 0; i < table.size(); ++i) table[i] = static_cast<uint8_t>(Block::kLevels[i] + kZero);
    return table;
  }();
  Codes codes = spread_nibbles<0>(nibbles);
#pragma GCC unroll 8
  for (Words& word : codes) word = look_up_bytes(kTable, word);
  return codes;
}

struct MXFP4 : Decoder<TensorType::MXFP4, InputForm::RoundedEvenFirst> {
  static constexpr int kZero = 12;

  /// The exponent 0 gives zeros, as on a GPU.
  static StepWeights<5, 1> decode(const RowStep& at) {
    return with_zero<5>(kZero, look_up_levels<BlockMXFP4, kZero>(at.words<4>(0)),
                        std::bit_cast<Floats>(at.bytes(16 * at.chunks) << 23) * 0.5F);
  }
};

struct NVFP4 : Decoder<TensorType::NVFP4, InputForm::RoundedEvenFirstByHalf> {
  static constexpr int kZero = 12;

  static StepWeights<5, 2> decode(const RowStep& at) {
    const std::array first = at.words<2>(0);
    const std::array second = at.words<2>(8 * at.chunks);
    const Codes codes = look_up_levels<BlockNVFP4, kZero>({first[0], first[1], second[0], second[1]});
    // The row's scale is for doubled levels.
    const float row_scale = 2 * load<float>(at.row + 16 * at.chunks);
    const Words scales = at.shorts(16 * at.chunks + 4);
    return with_zero<5>(kZero,
                        {codes[0], codes[1], codes[4], codes[5], codes[2], codes[3], codes[6], codes[7]},
                        low_f16((scales & 0xFFU) << 7) * row_scale, low_f16(scales >> 8 << 7) * row_scale);
  }
};

struct IQ4_NL : Decoder<TensorType::IQ4_NL, InputForm::RoundedEvenFirst> {
  static StepWeights<8, 1> decode(const RowStep& at) {
    return with_zero<8>(kSignedByteZero, look_up_levels<BlockIQ4_NL, kSignedByteZero>(at.words<4>(0)),
                        at.f16(16 * at.chunks));
  }
};

struct IQ4_XS : Decoder<TensorType::IQ4_XS, InputForm::RoundedEvenFirst> {
  static StepWeights<8, 1> decode(const RowStep& at) {
    const Floats d = at.block_f16(16 * at.chunks);
    return with_zero<8>(kSignedByteZero, look_up_levels<BlockIQ4_XS, kSignedByteZero>(at.words<4>(0)),
                        d * to_floats(at.signed_bytes(16 * at.chunks + at.chunks / 4)));
  }
};

/// Q4_1 and Q5_1.
template <TensorType kType, int kBits>
struct WithOffset : Decoder<kType> {
  static StepWeights<kBits, 1> decode(const RowStep& at) {
    Codes codes = add_leftovers<kBits - 4>({}, at.words<2>(0));
    codes = add_leftovers<kBits - 2>(codes, at.words<2>(8 * at.chunks));
    if constexpr (kBits == 5) codes = add_leftovers<0>(codes, at.words<1>(16 * at.chunks));
    const Words head = at.words<1>(at.chunks * 4 * kBits)[0];
    return {codes, {low_f16(head)}, {low_f16(head >> 16)}};
  }
};

/// Q1_0, whose bits are doubled, and Q2_0.
template <TensorType kType, int kBits>
struct LowBits : Decoder<kType> {
  static StepWeights<2, 1> decode(const RowStep& at) {
    // Each scale is read as the top of a word, so that no load goes past the plane.
    const Words d = at.shared_word<4 / kBits>(at.chunks * 4 * kBits - 2, 2) >> 16;
    return with_zero<2>(1, add_leftovers<2 - kBits>({}, at.words<kBits>(0)), low_f16(d));
  }
};

struct Q2_K : Decoder<TensorType::Q2_K> {
  static StepWeights<2, 2> decode(const RowStep& at) {
    const Words groups = at.shorts(8 * at.chunks + at.chunks / 2);
    const auto nibble = [&](int i) { return to_floats((groups >> (4 * i)) & 15U); };
    const Floats d = at.block_f16(8 * at.chunks, 4);
    const Floats d_minimum = -at.block_f16(8 * at.chunks + 2, 4);
    return {add_leftovers<0>({}, at.words<2>(0)),
            {d * nibble(0), d * nibble(2)},
            {d_minimum * nibble(1), d_minimum * nibble(3)}};
  }
};

struct Q3_K : Decoder<TensorType::Q3_K> {
  static StepWeights<3, 2> decode(const RowStep& at) {
    const Codes codes = add_leftovers<0>(add_leftovers<1>({}, at.words<2>(0)), at.words<1>(8 * at.chunks));
    const Words head = at.shared_word<4>(12 * at.chunks);
    const Words both = at.bytes(13 * at.chunks) | (head >> (16 + (at.places() & 3U) * 4) << 8);
    const Floats d = low_f16(head);
    const auto scale = [&](int i) { return d * (to_floats((both >> (6 * i)) & 63U) - 32.0F); };
    return with_zero<3>(4, codes, scale(0), scale(1));
  }
};

}  // namespace trivet::cpu::gpu_layout
