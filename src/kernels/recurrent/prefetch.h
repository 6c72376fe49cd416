// Prefetches that a kernel issues while the kernel before it still runs.
#pragma once

#include "kernels/thread.h"
#include "ops/recurrent_runs.h"

namespace trivet::kernels {

/// Prefetching pays only for a launch that is too small to saturate memory by itself.
inline bool should_prefetch(const Queue& queue, int groups) { return groups <= 4 * queue.resident_groups; }

/// Claiming this much local memory gives a work-group a core to itself. Otherwise work-groups that start
/// early crowd onto whichever cores are free first.
inline size_t exclusive_local_bytes(const Queue& queue) { return queue.local_bytes * 3 / 5; }

/// Prefetches `count` contiguous values, at any alignment.
template <Thread T>
TRIVET_DEVICE void prefetch_values(const void* data, TensorType type, int64_t first, int count) {
  const std::byte* start = static_cast<const std::byte*>(data) + first * value_bytes(type);
  const int skipped = static_cast<int>(-reinterpret_cast<uintptr_t>(start) % 16);
  T::prefetch(start + skipped, (count * value_bytes(type) - skipped) & ~15);
}

/// Prefetches the weights of up to `count` channels, if they are contiguous.
template <Thread T>
TRIVET_DEVICE void prefetch_filters(const Conv& op, int first_channel, int count) {
  if (op.weight_channel_stride != op.width || op.weight_tap_stride != 1) return;
  const int channels = op.channels - first_channel < count ? op.channels - first_channel : count;
  prefetch_values<T>(op.weight, op.type, int64_t{first_channel} * op.width, channels * op.width);
}

/// Prefetches what `run_of` will read.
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

/// A Run with only its slot, for prefetching. The slot may be stale, since the kernel before may still be
/// writing it. The load is volatile so that no cache keeps that value for `run_of`.
TRIVET_DEVICE Run guess_run(const Runs& runs, int sequence) {
  // A conditional expression would choose between two addresses, and so put `sequence` in memory.
  int slot = sequence;
  if (runs.slots != nullptr) slot = static_cast<const volatile int32_t*>(runs.slots)[sequence];
  return {.slot = slot, .padding = slot < 0 || slot >= runs.slot_count};
}

}  // namespace trivet::kernels
