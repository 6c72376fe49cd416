// Softmax over some of a sequence's positions, and how such parts are merged.
#pragma once

#include "kernels/attention/lane_group.h"

namespace trivet::kernels {

/// For four neighbouring outputs of one query. The sums are relative to the maximum.
struct PartialSoftmax {
  float maximum = kNoScore;
  float total = 0;
  Floats4 outputs{};
};

/// Partial results in memory. Each has kSize outputs for every query, and then their maxima and totals.
template <Thread T, int kSize>
struct Partials {
  static constexpr int kQueries = decode_queries<T, kSize>();
  static constexpr int kFloats = round_up(kQueries * (kSize + 2), 4);

  float* memory;

  /// `column` is a multiple of 4.
  TRIVET_DEVICE Floats4& outputs(int index, int query, int column) const {
    return reinterpret_cast<Floats4&>(memory[index * kFloats + query * kSize + column]);
  }

  TRIVET_DEVICE Floats2& maximum_and_total(int index, int query) const {
    return reinterpret_cast<Floats2&>(memory[index * kFloats + kQueries * kSize + 2 * query]);
  }

  /// Merges `count` partial results. It loads kBatch of them before using any, to overlap their latencies.
  template <int kBatch>
  TRIVET_DEVICE PartialSoftmax merge(int count, int query, int column) const {
    PartialSoftmax merged;
#pragma unroll 1
    for (int first = 0; first < count; first += kBatch) {
      std::array<PartialSoftmax, kBatch> parts;
#pragma unroll
      for (int i = 0; i < kBatch; ++i) {
        if (first + i >= count) continue;
        const Floats2 sums = maximum_and_total(first + i, query);
        parts[i] = {sums[0], sums[1], outputs(first + i, query, column)};
      }
      PartialSoftmax sum{merged.maximum};
#pragma unroll
      for (const PartialSoftmax& part : parts) sum.maximum = std::max(sum.maximum, part.maximum);
      add(sum, merged);
#pragma unroll
      for (const PartialSoftmax& part : parts) add(sum, part);
      merged = sum;
    }
    return merged;
  }

 private:
  static TRIVET_DEVICE void add(PartialSoftmax& sum, const PartialSoftmax& part) {
    const float weight = T::exp2(part.maximum - sum.maximum);
    sum.total = T::fma(weight, part.total, sum.total);
#pragma unroll
    for (int i = 0; i < 4; ++i) sum.outputs[i] = T::fma(weight, part.outputs[i], sum.outputs[i]);
  }
};

}  // namespace trivet::kernels
