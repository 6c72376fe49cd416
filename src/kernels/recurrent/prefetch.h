// What a kernel asks of the cache while the kernel before it still runs.
#pragma once

#include "kernels/thread.h"
#include "ops/recurrent_runs.h"

namespace trivet::kernels {

/// Worth it only for a launch that is too small to keep the memory busy by itself.
inline bool should_prefetch(const Queue& queue, int groups) { return groups <= 4 * queue.resident_groups; }

/// Work-groups that start early crowd onto whichever processors are free first, unless each claims this much
/// local memory.
inline size_t exclusive_local_bytes(const Queue& queue) { return queue.local_bytes * 3 / 5; }

/// For neighbouring values at any address.
template <Thread T>
TRIVET_DEVICE void prefetch_values(const void* data, TensorType type, int64_t first, int count) {
  const std::byte* start = static_cast<const std::byte*>(data) + first * value_bytes(type);
  const int skipped = static_cast<int>(-reinterpret_cast<uintptr_t>(start) % 16);
  T::prefetch(start + skipped, (count * value_bytes(type) - skipped) & ~15);
}

/// Those of up to `count` channels, if they are neighbours.
template <Thread T>
TRIVET_DEVICE void prefetch_filters(const Conv& op, int first_channel, int count) {
  if (op.weight_channel_stride != op.width || op.weight_tap_stride != 1) return;
  const int channels = op.channels - first_channel < count ? op.channels - first_channel : count;
  prefetch_values<T>(op.weight, op.type, int64_t{first_channel} * op.width, channels * op.width);
}

/// What `run_of` will read.
template <Thread T>
TRIVET_DEVICE void prefetch_run(const Runs& runs, int sequence) {
  const auto prefetch_item = [&](const auto* array) {
    if (array == nullptr) return;
    const auto* item = reinterpret_cast<const std::byte*>(array + sequence);
    T::prefetch(item - reinterpret_cast<uintptr_t>(item) % 16, 16);
  };
  prefetch_item(runs.starts);
  prefetch_item(runs.slots);
  prefetch_item(runs.resumes);
}

/// A run with only a slot, which may be out of date: the kernel before may still be writing it. The load is
/// volatile so that no cache keeps that value for `run_of`.
TRIVET_DEVICE Run guess_run(const Runs& runs, int sequence) {
  // A conditional expression would choose between two addresses, and so put `sequence` in memory.
  int slot = sequence;
  if (runs.slots != nullptr) slot = static_cast<const volatile int32_t*>(runs.slots)[sequence];
  return {.slot = slot, .padding = slot < 0 || slot >= runs.slot_count};
}

}  // namespace trivet::kernels
