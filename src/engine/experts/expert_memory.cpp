#include "engine/experts/expert_memory.h"

#include <algorithm>
#include <numeric>
#include <span>

#include "engine/run/stage_memory.h"

namespace trivet {
namespace {

constexpr std::array kExpertMatrices{&ExpertBank::gate, &ExpertBank::up, &ExpertBank::down};
constexpr int kFirstBiasArray = 3;

/// The two buffers take at most half a layer. Large ones keep the bus busy during the next layer's attention.
int experts_in_a_buffer(const OffloadedLayer& layer, size_t most_that_fit) {
  const int most = std::min(ceil_div(layer.host.limits.experts, 4), layer.host.banks.front().count);
  return static_cast<int>(std::clamp<size_t>(most_that_fit, 1, most));
}

/// How many experts of any layer fit in each of two buffers which, with the router's output, take no more
/// than a staging buffer.
size_t experts_within_staging(std::span<const OffloadedLayer> layers, size_t routing_bytes) {
  size_t staging = 0;
  std::array<size_t, kExpertArrays> largest{};
  for (const OffloadedLayer& layer : layers) {
    const ExpertLimits& limits = layer.host.limits;
    staging = std::max(staging,
                       expert_staging_bytes(limits.experts, layer.host.banks.front().hidden(), limits.width));
    for (int i = 0; i < kExpertArrays; ++i) largest[i] = std::max(largest[i], layer.expert_bytes[i]);
  }
  const size_t taken = routing_bytes + size_t{2 * kExpertArrays + 1} * kBufferAlignment;
  return (staging - std::min(staging, taken)) / 2 /
         std::accumulate(largest.begin(), largest.end(), size_t{0});
}

/// Beyond a few dozen tokens for each expert, even a narrow bus is faster than the CPU. A dense network has
/// no cache to spare the bus, so there the measured speeds decide for steps as long as a chat's short turn.
int max_cpu_tokens(const ExpertLimits& limits) {
  constexpr int kTokensPerExpert = 32;
  constexpr int kDenseTokens = 128;
  constexpr int kMaxTokens = 1024;
  const int tokens =
      limits.chosen == limits.experts ? kDenseTokens : kTokensPerExpert * limits.experts / limits.chosen;
  return std::min({tokens, kMaxTokens, limits.tokens});
}

OffloadedLayer reserve_layer(const HostExperts& host, int slots, StageMemory& memory) {
  OffloadedLayer layer{host, memory.host_expert_kind()};
  for (int i = 0; i < kFirstBiasArray; ++i) {
    const ExpertMatrices& matrices = host.banks.front().*kExpertMatrices[i];
    layer.expert_bytes[i] =
        memory.layout().matrix_bytes(matrices.first.type, matrices.row_step(), matrices.first.columns);
    layer.expert_bytes[kFirstBiasArray + i] = host.has_biases ? sizeof(float) * matrices.first.rows : 0;
  }
  // A bank is as many experts as one allocation holds.
  layer.slots = std::min(slots, host.banks.front().count);
  for (int i = 0; i < kExpertArrays; ++i)
    layer.cache[i] = memory.expert_cache(layer.slots * layer.expert_bytes[i]);
  layer.cpu_tokens = max_cpu_tokens(host.limits);
  return layer;
}

const std::byte* array_of(const ExpertBank& bank, int array) {
  if (array < kFirstBiasArray) return (bank.*kExpertMatrices[array]).first.data;
  return reinterpret_cast<const std::byte*>((bank.*kExpertMatrices[array - kFirstBiasArray]).bias);
}

}  // namespace

size_t OffloadedLayer::bytes_of_one() const {
  return std::accumulate(expert_bytes.begin(), expert_bytes.end(), size_t{0});
}

ExpertBank OffloadedLayer::bank_in(const ExpertArrays& arrays, Range ids) const {
  if (ids.count == 0) return {};
  ExpertBank bank = host.banks.front();
  bank.first = ids.first;
  bank.count = ids.count;
  for (int i = 0; i < kFirstBiasArray; ++i) {
    (bank.*kExpertMatrices[i]).first.data = arrays[i].data;
    (bank.*kExpertMatrices[i]).bias = host.has_biases ? arrays[kFirstBiasArray + i].as<float>() : nullptr;
  }
  return bank;
}

void OffloadedLayer::upload(Stream& stream, Range experts, const ExpertArrays& to, int place) const {
  for (const ExpertBank& bank : host.banks) {
    const int first = std::max(experts.first, bank.first);
    const int count = std::min(experts.first + experts.count, bank.first + bank.count) - first;
    for (int i = 0; i < kExpertArrays && count > 0; ++i) {
      const size_t each = expert_bytes[i];
      const Span all{&stream.device(), host_kind, const_cast<std::byte*>(array_of(bank, i)),
                     bank.count * each};
      stream.copy(all.slice((first - bank.first) * each, count * each),
                  to[i].slice((place + first - experts.first) * each, count * each));
    }
  }
}

void OffloadedLayer::copy_to_slot(Stream& stream, const ExpertArrays& from, int place, int slot) const {
  for (int i = 0; i < kExpertArrays; ++i) {
    const size_t each = expert_bytes[i];
    stream.copy(from[i].slice(place * each, each), cache[i].slice(slot * each, each));
  }
}

ExpertMemory::ExpertMemory(StageMemory& memory, int slots, bool has_large_buffers) {
  constexpr size_t kLargeBufferBytes = size_t{128} << 20;
  for (const HostExperts& host : memory.offloaded()) layers.push_back(reserve_layer(host, slots, memory));
  if (layers.empty()) return;
  const auto largest = [&](const auto& bytes_for) {
    size_t most = 0;
    for (const OffloadedLayer& layer : layers) most = std::max(most, bytes_for(layer));
    return most;
  };
  using Layer = const OffloadedLayer&;
  const int tokens = memory.limits().tokens;
  const size_t routing_bytes =
      largest([&](Layer layer) { return layer.input_offset(tokens) + layer.input_bytes(tokens); });
  const size_t within_staging = experts_within_staging(layers, routing_bytes);
  for (OffloadedLayer& layer : layers) {
    layer.buffer_experts = experts_in_a_buffer(
        layer, has_large_buffers ? kLargeBufferBytes / layer.bytes_of_one() : within_staging);
  }
  for (ExpertArrays& buffer : stream_buffers) {
    for (int i = 0; i < kExpertArrays; ++i)
      buffer[i] =
          memory.scratch(largest([&](Layer layer) { return layer.buffer_experts * layer.expert_bytes[i]; }));
  }
  routing = memory.scratch(routing_bytes);
  downloaded_routing = memory.pinned(
      largest([&](Layer layer) { return layer.input_offset(tokens) + layer.input_bytes(layer.cpu_tokens); }));
  device_choices = memory.pinned(largest([&](Layer layer) { return layer.choice_bytes(tokens); }));
  cpu_result = memory.pinned(largest([](Layer layer) { return layer.input_bytes(layer.cpu_tokens); }));
  cpu_scratch = memory.pinned(largest([](Layer layer) {
    ExpertLimits limits = layer.host.limits;
    limits.tokens = layer.cpu_tokens;
    return expert_scratch_bytes(limits);
  }));
}

}  // namespace trivet
