// Helpers for entries and heads in quads of four values. Working in quads lets one kernel serve every size.
#pragma once

#include "kernels/elements.h"
#include "kernels/reduce.h"
#include "kernels/vectors.h"
#include "ops/compressed.h"

namespace trivet::kernels::compressed {

/// A work-group of this size has a thread for each quad of the largest entry.
inline constexpr int kQuadThreads = kMaxEntrySize / 4;

TRIVET_DEVICE Floats4& quad_at(float* row, int quad) { return reinterpret_cast<Floats4*>(row)[quad]; }
TRIVET_DEVICE Floats4 quad_at(const float* row, int quad) {
  return reinterpret_cast<const Floats4*>(row)[quad];
}
TRIVET_DEVICE Words2& quad_at(uint16_t* entry, int quad) { return reinterpret_cast<Words2*>(entry)[quad]; }
TRIVET_DEVICE Words2 quad_at(const uint16_t* entry, int quad) {
  return reinterpret_cast<const Words2*>(entry)[quad];
}

template <Thread T>
TRIVET_DEVICE Floats4 widen_f16(const Words2& f16s) {
  return widen<T>(Words4{{f16s[0], f16s[1]}}, TensorType::F16);
}

TRIVET_DEVICE Floats4 times(const Floats4& quad, float factor) {
  return {{quad[0] * factor, quad[1] * factor, quad[2] * factor, quad[3] * factor}};
}

/// Quad number `quad` of a rotated vector of `size` values.
template <Thread T>
TRIVET_DEVICE Floats4 rotated(Floats4 values, int quad, int size, const Rope& rope, int position) {
#pragma unroll
  for (int i = 0; i < 4; i += 2) {
    const int pair = (4 * quad + i - size + rope.dimensions) / 2;
    if (pair < 0) continue;
    const Floats2 turn = rotation<T>(static_cast<float>(position) * rope.frequencies[pair]);
    const float first = values[i];
    values[i] = first * turn[0] - values[i + 1] * turn[1];
    values[i + 1] = values[i + 1] * turn[0] + first * turn[1];
  }
  return values;
}

inline constexpr size_t kEntryLocalBytes = sizeof(float) * kQuadThreads / kLaneGroupSize;

/// The whole work-group makes an entry, each thread from its quad. Threads past the end give zeros.
template <Thread T>
TRIVET_DEVICE Words2 make_entry(const T& t, Floats4 values, int size, const RmsNorm& norm, const Rope& rope,
                                int position) {
  const float own_squares = sum_lanes<kLaneGroupSize>(t, sum_of_squares<T>(values));
  if (t.id() % kLaneGroupSize == 0) element<float>(t.local(), t.id() / kLaneGroupSize) = own_squares;
  t.barrier();
  if (4 * t.id() >= size) return {};

  float squares = 0;
#pragma unroll
  for (int lane_group = 0; lane_group < kQuadThreads / kLaneGroupSize; ++lane_group)
    squares += element<float>(t.local(), lane_group);
  const float factor = inverse_rms<T>(squares, size, norm.epsilon);
  const Floats4 weights = quad_at(norm.weight, t.id());
#pragma unroll
  for (int i = 0; i < 4; ++i) values[i] *= factor * weights[i];
  values = rotated<T>(values, t.id(), size, rope, position);
  return {{T::pack_f16(values[0], values[1]), T::pack_f16(values[2], values[3])}};
}

/// One thread's dot products of several queries in local memory with several entries.
template <Thread T>
struct DotTile {
  static constexpr int kQueries = 8;
  static constexpr int kEntries = T::kLoadRegisters >= 32 ? 4 : 2;

  std::array<const uint16_t*, kEntries> entries;
  std::array<std::array<float, kQueries>, kEntries> sums{};

  /// Takes every `step`th quad from `first`. The queries start `stride` floats apart.
  TRIVET_DEVICE void multiply(const float* queries, int stride, int first, int step, int quads) {
#pragma unroll 4
    for (int quad = first; quad < quads; quad += step) {
      std::array<Floats4, kEntries> keys;
#pragma unroll
      for (int entry = 0; entry < kEntries; ++entry)
        keys[entry] = widen_f16<T>(quad_at(entries[entry], quad));
#pragma unroll
      for (int query = 0; query < kQueries; ++query) {
        const Floats4 values = quad_at(queries + query * stride, quad);
#pragma unroll
        for (int entry = 0; entry < kEntries; ++entry)
          sums[entry][query] = add_dot<T>(sums[entry][query], values, keys[entry]);
      }
    }
  }
};

}  // namespace trivet::kernels::compressed
