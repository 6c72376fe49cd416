// How weights lie in GPU memory.
//
// A row is cut into chunks of 32 weights, and a lane reads one chunk at a time. The row is stored as planes,
// each holding one piece of every chunk, so that neighbouring lanes read neighbouring memory.
//
// A format is a traits type. Kernels call its functions on the object that `format_for` gives. It has:
//   kType                          its TensorType
//   kRegisters                     the words in a Chunk
//   row_bytes(chunks)              the size of a row, before padding
//   pack(stored, columns, row)     on the host, from the file's form
//   load<T>(row, chunks, index)    a Chunk, by loads alone, so that several can be in flight
//   decode<T>(chunk, index)        an object whose four<T>(i) gives weights 4i to 4i + 3; only index % 8
//                                  matters
//
// Every traits type costs dozens of kernels to compile, so similar formats form a family that shares one.
// In place of kType it has serves(type), and a constructor that takes the type.
#pragma once

#include <cstring>
#include <utility>

#include "kernels/numbers.h"
#include "quant/blocks.h"
#include "quant/tensor_type.h"

namespace trivet::kernels {

inline constexpr int kChunk = 32;

constexpr int chunks_in(int columns) {
  return static_cast<int>(ceil_div(static_cast<uint32_t>(columns), kChunk));
}

template <class Format>
concept Family = requires {
  Format::serves(TensorType{});
};

template <class Format>
constexpr bool serves(TensorType type) {
  if constexpr (Family<Format>) {
    return Format::serves(type);
  } else {
    return type == Format::kType;
  }
}

template <class Format>
constexpr Format format_for([[maybe_unused]] TensorType type) {
  if constexpr (Family<Format>) {
    return Format(type);
  } else {
    return {};
  }
}

/// Whether a format is too rare to be worth compiling a kernel for every tile shape.
template <class Format>
concept Rare = Format::kIsRare;

template <class Format>
constexpr int row_stride(const Format& format, int chunks) {
  return (format.row_bytes(chunks) + 15) & ~15;
}

template <Thread T>
TRIVET_DEVICE Words4 stream(const std::byte* plane, int index) {
  return T::stream(&element<Words4>(plane, index));
}

/// The thread context for a kernel that reads a block in parts, and so reads the block's scales more than
/// once.
template <Thread T>
struct Rereading : T {
  static constexpr bool kRereadsScales = true;
};

/// Streams the scales of a block, unless the thread context says that they are worth caching.
template <Thread T>
TRIVET_DEVICE Words4 stream_scales(const std::byte* plane, int index) {
  if constexpr (requires { T::kRereadsScales; }) return element<Words4>(plane, index);
  return stream<T>(plane, index);
}

/// A decoded chunk of a quantized format: weight i = scale(i / 16) * code i + offset(i / 16).
/// Codes that have an offset are never negative.
template <bool kTwoScales, bool kWithOffset>
struct Codes {
  static constexpr bool kHasTwoScales = kTwoScales;
  static constexpr bool kHasOffset = kWithOffset;
  static constexpr int kGroups = kTwoScales ? 2 : 1;

  std::array<uint32_t, 8> words;  ///< four signed bytes each
  std::array<float, kGroups> scales;
  std::array<float, kGroups> offsets{};

  constexpr float scale(int half) const { return scales[half % kGroups]; }
  constexpr float offset(int half) const { return offsets[half % kGroups]; }

  TRIVET_DEVICE void multiply_by(float factor) {
#pragma unroll
    for (int i = 0; i < kGroups; ++i) {
      scales[i] *= factor;
      offsets[i] *= factor;
    }
  }

  template <Thread T>
  TRIVET_DEVICE Floats4 four(int word) const {
    Floats4 weights;
#pragma unroll
    for (int i = 0; i < 4; ++i)
      weights[i] = T::fma(scale(word / 4), signed_byte(words[word], i), offset(word / 4));
    return weights;
  }
};

template <class Format>
concept Quantized = requires {
  Format::Decoded::kHasOffset;
};

}  // namespace trivet::kernels
