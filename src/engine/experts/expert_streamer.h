#pragma once

#include <array>
#include <memory>
#include <span>

#include "device/device.h"
#include "engine/experts/expert_memory.h"

namespace trivet {

/// Brings experts to the device in chunks, through two buffers and on a stream of its own, so that one chunk
/// crosses the bus while the device computes from the other.
class ExpertStreamer {
 public:
  static constexpr int kBuffers = 2;

  /// `compute` is the stream that uses the experts.
  ExpertStreamer(Device& device, Stream& compute, const std::array<ExpertArrays, kBuffers>& buffers);

  /// Starts the first chunks of a later `stream`, whose list must begin with those experts.
  void prefetch(const OffloadedLayer& layer, std::span<const int> experts);
  /// How many experts of this layer the last call has prefetched.
  int prefetched(const OffloadedLayer& layer) const { return &layer == prefetched_layer_ ? prefetched_ : 0; }

  /// Calls `use(buffer, chunk)` for each chunk, which is a range of `experts`. The work that it queues on the
  /// compute stream finds those experts at the start of the buffer.
  template <class Use>
  void stream(const OffloadedLayer& layer, std::span<const int> experts, const Use& use) {
    if (prefetched(layer) == 0) prefetch(layer, experts);
    prefetched_layer_ = nullptr;
    int chunk = 0;
    for (; chunk_of(layer, experts, chunk).count > 0; ++chunk) {
      Lane& lane = lane_of(chunk);
      compute_.follow(*lane.filled);
      use(lane.buffer, chunk_of(layer, experts, chunk));
      lane.used->mark();
      fetch(layer, experts, chunk + kBuffers);
    }
    first_lane_ = (first_lane_ + chunk) % kBuffers;
  }

  /// Waits for the copies since the last call, and throws if one failed. A stream that only follows them is
  /// not told of that.
  void check_copies();

 private:
  struct Lane {
    ExpertArrays buffer;
    std::unique_ptr<Event> filled;
    std::unique_ptr<Event> used;
  };

  Lane& lane_of(int chunk) { return lanes_[(first_lane_ + chunk) % kBuffers]; }
  /// Empty past the end of the list.
  static Range chunk_of(const OffloadedLayer& layer, std::span<const int> experts, int chunk);
  void fetch(const OffloadedLayer& layer, std::span<const int> experts, int chunk);

  Stream& compute_;
  std::unique_ptr<Stream> copies_;
  std::array<Lane, kBuffers> lanes_;
  /// The lanes take turns across layers too, so that a layer's first copy need not wait for the last chunk of
  /// the layer before.
  int first_lane_ = 0;
  const OffloadedLayer* prefetched_layer_ = nullptr;
  int prefetched_ = 0;
  bool has_unchecked_copies_ = false;
};

}  // namespace trivet
