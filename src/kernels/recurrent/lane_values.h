// A head's values, spread over a lane group.
#pragma once

#include "kernels/elements.h"
#include "kernels/reduce.h"

namespace trivet::kernels {

/// A lane's share of up to kSize neighbouring values: every sixteenth, from its own place. They need no
/// alignment. Each function looks at the type once, so that what it does to the values has no branches.
template <Thread T, int kSize>
struct LaneValues {
  static constexpr int kCount = kSize / kLaneGroupSize;

  using Values = std::array<float, kCount>;

  std::array<uint32_t, kCount> bits{};

  /// Values from `count` on are zero.
  static TRIVET_DEVICE LaneValues load(const T& t, const void* data, TensorType type, int64_t first,
                                       int count) {
    const int lane = t.id() % kLaneGroupSize;
    LaneValues share;
    const auto load_all = [&](const auto* from) {
#pragma unroll
      for (int i = 0; i < kCount; ++i) {
        if (i * kLaneGroupSize < count - lane) share.bits[i] = from[i * kLaneGroupSize];
      }
    };
    if (type == TensorType::F32) {
      load_all(static_cast<const uint32_t*>(data) + first + lane);
    } else {
      load_all(static_cast<const uint16_t*>(data) + first + lane);
    }
    return share;
  }

  TRIVET_DEVICE Values widened(TensorType type) const {
    Values values;
    with_value_type(type, [&](auto known) {
#pragma unroll
      for (int i = 0; i < kCount; ++i) values[i] = widen<T>(bits[i], known);
    });
    return values;
  }

  static TRIVET_DEVICE void store(const T& t, void* data, TensorType type, int64_t first, int count,
                                  const Values& values) {
    const int lane = t.id() % kLaneGroupSize;
    with_value_type(type, [&](auto known) {
      void* to = static_cast<std::byte*>(data) + (first + lane) * value_bytes(known);
#pragma unroll
      for (int i = 0; i < kCount; ++i) {
        const uint32_t narrowed = narrow<T>(values[i], known);
        if (i * kLaneGroupSize < count - lane) store_bits(to, known, i * kLaneGroupSize, narrowed);
      }
    });
  }
};

}  // namespace trivet::kernels
