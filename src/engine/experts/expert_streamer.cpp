#include "engine/experts/expert_streamer.h"

#include <algorithm>

namespace trivet {

ExpertStreamer::ExpertStreamer(Device& device, Stream& compute,
                               const std::array<ExpertArrays, kBuffers>& buffers)
    : compute_(compute),
      copies_(device.create_stream({.threads = 1, .variants = std::vector<std::string>{}})) {
  for (int i = 0; i < kBuffers; ++i)
    lanes_[i] = {buffers[i], copies_->create_event(), compute.create_event()};
}

Range ExpertStreamer::chunk_of(const OffloadedLayer& layer, std::span<const int> experts, int chunk) {
  const int first = chunk * layer.buffer_experts;
  return {first, std::clamp(static_cast<int>(experts.size()) - first, 0, layer.buffer_experts)};
}

void ExpertStreamer::prefetch(const OffloadedLayer& layer, std::span<const int> experts) {
  prefetched_layer_ = nullptr;
  for (int chunk = 0; chunk < kBuffers; ++chunk) fetch(layer, experts, chunk);
  prefetched_layer_ = &layer;
  prefetched_ = std::min(static_cast<int>(experts.size()), kBuffers * layer.buffer_experts);
}

void ExpertStreamer::check_copies() {
  if (has_unchecked_copies_) copies_->synchronize();
  has_unchecked_copies_ = false;
}

void ExpertStreamer::fetch(const OffloadedLayer& layer, std::span<const int> experts, int chunk) {
  const auto [first, count] = chunk_of(layer, experts, chunk);
  if (count == 0) return;
  Lane& lane = lane_of(chunk);
  has_unchecked_copies_ = true;
  copies_->follow(*lane.used);
  for (int place = 0; place < count;) {
    Range run{experts[first + place], 1};
    while (place + run.count < count && experts[first + place + run.count] == run.first + run.count)
      ++run.count;
    layer.upload(*copies_, run, lane.buffer, place);
    place += run.count;
  }
  lane.filled->mark();
}

}  // namespace trivet
