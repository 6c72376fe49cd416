// What the compressor, the indexer and the attention all do with entries.
#pragma once

#include <array>
#include <cmath>

#include "backends/cpu/kernels/rms_norm.h"
#include "ops/compressed.h"

namespace trivet::cpu::compressed {

static_assert(kEntryGranule % kLanes == 0);

using Entry = std::array<float, kMaxEntrySize>;

/// The RoPE sines and cosines of one position, computed once for many vectors.
class Rotation {
 public:
  Rotation(const Rope& rope, int position) : dimensions_(rope.dimensions) {
    for (int i = 0; i < dimensions_; i += 2) {
      const float angle = static_cast<float>(position) * rope.frequencies[i / 2];
      factors_[i] = std::cos(angle);
      factors_[i + 1] = std::sin(angle);
    }
  }

  void apply(float* values, int size) const { rotate(values + size - dimensions_, 1); }
  void undo(float* values, int size) const { rotate(values + size - dimensions_, -1); }

 private:
  void rotate(float* tail, float direction) const {
    for (int i = 0; i < dimensions_; i += 2) {
      const float first = tail[i];
      const float sine = direction * factors_[i + 1];
      tail[i] = first * factors_[i] - tail[i + 1] * sine;
      tail[i + 1] = tail[i + 1] * factors_[i] + first * sine;
    }
  }

  int dimensions_;
  Entry factors_;
};

inline void store_entry(const float* values, int size, const RmsNorm& norm, const Rotation& rotation,
                        uint16_t* out) {
  Entry entry;
  NormalizedRow(values, size, norm).read(0, size, entry.data());
  rotation.apply(entry.data(), size);
  for (int i = 0; i < size; i += kLanes) store_f16(load<Floats>(&entry[i]), out + i);
}

/// Several entries as floats, so that they are converted once for all heads.
class EntryTile {
 public:
  static constexpr int kEntries = 16;
  static constexpr int kVectors = kEntries / kLanes;
  /// A number for each entry.
  using Scores = std::array<Floats, kVectors>;

  /// Reads `count` entries from `entry_at(i)`, and repeats the last to fill the tile.
  template <class Source>
  EntryTile(int size, int count, const Source& entry_at) : size_(size) {
    for (int entry = 0; entry < kEntries; ++entry) {
      const uint16_t* f16s = entry_at(std::min(entry, count - 1));
      for (int i = 0; i < size; i += kLanes) vectors_[i / kLanes][entry] = load_f16(f16s + i);
    }
  }

  Scores dots(const float* query) const {
    constexpr int kTogether = 8;
    Scores scores;
    for (int first = 0; first < kEntries; first += kTogether) {
      std::array<Floats, kTogether> sums{};
      for (int i = 0; i < size_; i += kLanes) {
#pragma GCC unroll 8
        for (int j = 0; j < kTogether; ++j)
          sums[j] = multiply_add(load<Floats>(query + i), vectors_[i / kLanes][first + j], sums[j]);
      }
#pragma GCC unroll 8
      for (int j = 0; j < kTogether; ++j)
        scores[(first + j) / kLanes][(first + j) % kLanes] = sum_of_lanes(sums[j]);
    }
    return scores;
  }

  /// sum = sum * shrink + the weighted entries
  void add_to(float* sum, float shrink, const Scores& weights) const {
    for (int i = 0; i < size_; i += kLanes) {
      Floats value = load<Floats>(sum + i) * shrink;
#pragma GCC unroll 16
      for (int j = 0; j < kEntries; ++j)
        value = multiply_add(splat(weights[j / kLanes][j % kLanes]), vectors_[i / kLanes][j], value);
      store(value, sum + i);
    }
  }

 private:
  int size_;
  std::array<std::array<Floats, kEntries>, kMaxEntrySize / kLanes> vectors_;
};

}  // namespace trivet::cpu::compressed
