// The memory with which a device runs layers whose experts are in host memory.
#pragma once

#include <array>
#include <vector>

#include "device/stream.h"
#include "models/expert_offload.h"
#include "models/weights/shard.h"

namespace trivet {

class StageMemory;

/// The gate, up and down matrices, and then their biases, which may be empty.
inline constexpr int kExpertArrays = 6;
/// Room for some experts. Each array has one part of all of them, expert after expert.
using ExpertArrays = std::array<Span, kExpertArrays>;

struct OffloadedLayer {
  HostExperts host;
  MemoryKind host_kind = MemoryKind::PinnedWeights;
  /// What one expert takes of each array.
  std::array<size_t, kExpertArrays> expert_bytes{};
  int slots = 0;
  ExpertArrays cache;
  /// How many of its experts a stream buffer holds.
  int buffer_experts = 0;
  /// The largest step of which the CPU takes a share.
  int cpu_tokens = 0;

  size_t bytes_of_one() const;
  /// The experts at the start of `arrays`, as a bank that answers to these ids.
  ExpertBank bank_in(const ExpertArrays& arrays, Range ids) const;
  /// Queues copies of consecutive experts from host memory, to the places from `place` on.
  void upload(Stream& stream, Range experts, const ExpertArrays& to, int place) const;
  /// Queues a copy of the expert at `place` to a slot of the cache.
  void copy_to_slot(Stream& stream, const ExpertArrays& from, int place, int slot) const;

  /// The router's output is the choices and then the normalized input, so that one copy downloads both.
  size_t choice_bytes(int tokens) const { return sizeof(ExpertChoice) * tokens * host.limits.chosen; }
  size_t input_offset(int tokens) const { return round_up(choice_bytes(tokens), kBufferAlignment); }
  size_t input_bytes(int tokens) const { return sizeof(float) * tokens * host.limits.width; }
};

struct ExpertMemory {
  /// Comes after all blocks are built in `memory`. Takes nothing unless they offloaded experts.
  ExpertMemory(StageMemory& memory, int slots, bool has_large_buffers);
  ExpertMemory() = default;

  std::vector<OffloadedLayer> layers;
  /// The bus fills one while the device computes from the other.
  std::array<ExpertArrays, 2> stream_buffers;
  /// The router's output on the device.
  Span routing;

  // The rest is pinned.
  Span downloaded_routing;
  /// The choices again, with each expert's place on the device for its id.
  Span device_choices;
  Span cpu_result;
  Span cpu_scratch;
};

}  // namespace trivet
