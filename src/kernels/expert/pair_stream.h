// The inner loop of the experts' decode kernels.
#pragma once

#include "kernels/matmul/local_input.h"

namespace trivet::kernels {

/// The two weight rows, and the chunk of them, that one chunk of the input is multiplied by.
struct ChunkPlace {
  bool exists = false;
  std::array<const std::byte*, 2> rows{};
  int chunk = 0;
};

/// How a kernel keeps loads in flight. The figures were tuned on an H100.
template <int kLanes, int kMostChunks, bool kRefillsEach>
struct StreamShape {
  static constexpr int kWidth = kLanes;
  static constexpr int kChunks = kMostChunks;  ///< the chunks in flight, for each row and lane
  /// Whether each chunk is reloaded as soon as it is used, or all are reloaded together.
  static constexpr bool kRolls = kRefillsEach;
};

/// Shape::kWidth neighbouring lanes multiply the input by a pair of rows. locate(i) gives the ChunkPlace of
/// the input's chunk i, for any i. The constructor starts the first loads, so the input may be made after it.
template <Thread T, class Format, class Shape, class Locate>
class PairStream {
 public:
  TRIVET_DEVICE PairStream(const T& t, const Format& format, int row_chunks, Locate locate)
      : format_(format), row_chunks_(row_chunks), locate_(locate) {
    fetch_all(t.id() % kWidth);
  }

  /// This lane's part of the two dot products.
  template <class Input>
  TRIVET_DEVICE Floats2 multiply(const T& t, const Input& input) {
    Floats2 sums{};
#pragma unroll 1
    for (int first = t.id() % kWidth; first < input.chunks; first += kInFlight * kWidth) {
#pragma unroll
      for (int i = 0; i < kInFlight; ++i) {
        const int index = first + i * kWidth;
        if (exists_[i]) {
          // With blocks of eight chunks, rows are whole blocks too, so a lane's index in its block is always
          // the same.
#pragma unroll
          for (int row = 0; row < 2; ++row)
            sums[row] += input.dot(format_.template decode<T>(chunks_[i][row], t.id() % 8), index);
        }
        if (Shape::kRolls) fetch(i, index + kInFlight * kWidth);
      }
      if (!Shape::kRolls) fetch_all(first + kInFlight * kWidth);
    }
    return sums;
  }

 private:
  static constexpr int kWidth = Shape::kWidth;
  static constexpr int kInFlight =
      std::clamp(load_registers<T>(Rare<Format>) / (2 * Format::kRegisters), 1, Shape::kChunks);
  static_assert(kWidth % 8 == 0);

  TRIVET_DEVICE void fetch_all(int first) {
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) fetch(i, first + i * kWidth);
  }

  TRIVET_DEVICE void fetch(int slot, int index) {
    const ChunkPlace place = locate_(index);
    exists_[slot] = place.exists;
    if (!place.exists) return;
#pragma unroll
    for (int row = 0; row < 2; ++row)
      chunks_[slot][row] = format_.template load<T>(place.rows[row], row_chunks_, place.chunk);
  }

  Format format_;
  int row_chunks_;
  Locate locate_;
  std::array<bool, kInFlight> exists_;
  std::array<std::array<typename Format::Chunk, 2>, kInFlight> chunks_;
};

}  // namespace trivet::kernels
