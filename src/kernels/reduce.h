// Sums and maxima across threads. Each has a fixed order, so results repeat.
#pragma once

#include "kernels/thread.h"

namespace trivet::kernels {

/// A lane group is some neighbouring threads that work on one row or head. This is the usual size: the
/// narrowest sub-group of the portable kernels, so that shuffles reach the whole lane group on every device.
inline constexpr int kLaneGroupSize = 16;

/// The value of the lane whose number differs from this one's by the bits of `mask`.
template <Thread T, class Value>
TRIVET_DEVICE Value swap_lanes(const T& t, Value value, int mask) {
  return std::bit_cast<Value>(t.shuffle_xor(std::bit_cast<uint32_t>(value), mask));
}

/// The sum over each aligned run of kWidth lanes, given to all of them.
template <int kWidth, Thread T, class Value>
TRIVET_DEVICE Value sum_lanes(const T& t, Value value) {
#pragma unroll
  for (int mask = kWidth / 2; mask > 0; mask /= 2) value += swap_lanes(t, value, mask);
  return value;
}

/// The maximum over each aligned run of kWidth lanes, given to all of them.
template <int kWidth, Thread T, class Value>
TRIVET_DEVICE Value max_lanes(const T& t, Value value) {
#pragma unroll
  for (int mask = kWidth / 2; mask > 0; mask /= 2) value = std::max(value, swap_lanes(t, value, mask));
  return value;
}

/// The largest magnitude among values. Unlike a float maximum, it keeps a NaN, which a scale then passes on.
struct AbsMax {
  uint32_t bits = 0;

  TRIVET_DEVICE void add(float value) { bits = std::max(bits, std::bit_cast<uint32_t>(value) & 0x7FFFFFFFU); }

  template <int kWidth, Thread T>
  TRIVET_DEVICE void share(const T& t) {
    bits = max_lanes<kWidth>(t, bits);
  }

  TRIVET_DEVICE float value() const { return std::bit_cast<float>(bits); }

  /// The factor that scales the largest magnitude to `target`, or 0 if that magnitude is too small to invert.
  template <Thread T>
  TRIVET_DEVICE float factor_to(float target) const {
    return value() > 1e-34F ? T::divide(target, value()) : 0.0F;
  }
};

/// The largest magnitude of 32 values, of which four neighbouring lanes hold eight each.
template <Thread T>
TRIVET_DEVICE AbsMax abs_max_of_chunk(const T& t, const Floats8& values) {
  AbsMax abs_max;
#pragma unroll
  for (const float value : values) abs_max.add(value);
  abs_max.share<4>(t);
  return abs_max;
}

/// True in the last of `groups` work-groups to arrive, which then sees what the others wrote.
/// The counter starts at zero and is left so. `flag` is local memory.
template <Thread T>
TRIVET_DEVICE bool arrives_last(const T& t, int* counter, int groups, int& flag) {
  t.barrier();
  if (t.id() == 0) {
    flag = t.count(counter) == groups - 1 ? 1 : 0;
    if (flag != 0) *counter = 0;
  }
  t.barrier();
  return flag != 0;
}

}  // namespace trivet::kernels
