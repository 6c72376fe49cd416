#include "engine/experts/expert_runner.h"

#include <algorithm>
#include <array>

#include "engine/experts/cost_measurement.h"

namespace trivet {
namespace {

/// An id that no bank holds, so that a choice of it is ignored.
constexpr int kOtherSide = -1;

}  // namespace

ExpertRunner::ExpertRunner(Device& device, Stream& stream, Ops& ops, const ExpertMemory& memory,
                           ExpertHost host)
    : stream_(stream),
      ops_(ops),
      memory_(memory),
      host_(std::move(host)),
      routed_(stream.create_event()),
      streamer_(device, stream, memory.stream_buffers) {}

void ExpertRunner::load() {
  reset_caches();
  misses_ = MissPlanner(host_.costs ? *host_.costs : stored_or_measured_costs(stream_, *host_.cpu, memory_));
}

void ExpertRunner::reset_caches() {
  caches_.clear();
  for (const OffloadedLayer& layer : memory_.layers) {
    caches_.emplace_back(layer.host.limits.experts, layer.slots);
    layer.upload(stream_, {0, layer.slots}, layer.cache, 0);
  }
  stream_.synchronize();
}

void ExpertRunner::begin_step(int tokens) {
  if (is_step_unfinished_) reset_caches();
  is_step_unfinished_ = false;
  unpadded_tokens_ = tokens;
}

void ExpertRunner::run(int layer, RouteOp route, MixExpertsOp mix) {
  const OffloadedLayer& offloaded = memory_.layers[layer];
  ExpertCache& cache = caches_[layer];
  mix.choices = route.choices = memory_.routing.as<ExpertChoice>();
  // The experts' input lies after the choices, so that one copy takes both to the host.
  auto* const input = reinterpret_cast<float*>(memory_.routing.data + offloaded.input_offset(route.tokens));
  if (mix.x == nullptr) {
    route.normalized = input;
  } else {
    ops_.pointwise({.x = mix.x, .rows = mix.tokens, .columns = mix.width, .out = input});
  }
  mix.x = input;

  const std::span<ExpertChoice> choices = route_and_wait(offloaded, route);
  const size_t unpadded = static_cast<size_t>(unpadded_tokens_) * route.chosen;
  std::ranges::fill(choices.subspan(unpadded), ExpertChoice{kOtherSide, 0});
  is_step_unfinished_ = true;
  cache.count(choices.first(unpadded), unpadded_tokens_);
  if (route.tokens <= offloaded.cpu_tokens) {
    misses_.share(cache);
  } else {
    misses_.stream_all(cache, streamer_.prefetched(offloaded));
  }
  deal_out(cache, choices);
  const auto queue_device_share = [&] { mix_on_device(layer, mix); };
  if (misses_.on_cpu().empty()) {
    queue_device_share();
  } else {
    mix_on_cpu(offloaded, mix, std::ref(queue_device_share));
  }
  if (layer + 1 < std::ssize(caches_)) {
    prefetch(layer + 1, route.tokens);
  } else {
    streamer_.check_copies();
    is_step_unfinished_ = false;
  }
}

/// After this wait the device has also read all that the layer before left in pinned memory.
std::span<ExpertChoice> ExpertRunner::route_and_wait(const OffloadedLayer& layer, const RouteOp& route) {
  ops_.experts().route(route);
  const size_t bytes = route.tokens <= layer.cpu_tokens
                           ? layer.input_offset(route.tokens) + layer.input_bytes(route.tokens)
                           : layer.choice_bytes(route.tokens);
  stream_.copy(memory_.routing.slice(0, bytes), memory_.downloaded_routing.slice(0, bytes));
  routed_->mark();
  routed_->wait();
  return {memory_.downloaded_routing.as<ExpertChoice>(), static_cast<size_t>(route.tokens) * route.chosen};
}

/// Writes the device's choices, and leaves only the CPU's in `choices`. Neither side gets those of padding.
void ExpertRunner::deal_out(const ExpertCache& cache, std::span<ExpertChoice> choices) {
  std::array<int, kMaxExperts> places{};
  for (int expert = 0; expert < cache.experts(); ++expert)
    places[expert] = cache.holds(expert) ? cache.slot_of(expert) : kOtherSide;
  for (int place = cache.slots(); const int expert : misses_.streamed()) places[expert] = place++;

  auto* for_device = memory_.device_choices.as<ExpertChoice>();
  uint64_t dealt = 0;
  for (ExpertChoice& choice : choices) {
    const bool is_padding = choice.expert == kOtherSide;
    const int place = is_padding ? kOtherSide : places[choice.expert];
    dealt += is_padding ? 0 : 1;
    *for_device++ = {place, choice.weight};
    if (place != kOtherSide) choice.expert = kOtherSide;
  }

  const auto uses = [&](std::span<const int> experts) {
    uint64_t sum = 0;
    for (const int expert : experts) sum += cache.uses(expert);
    return sum;
  };
  ExpertCounts counts{.copied = uses(misses_.admitted()) + uses(misses_.streamed()),
                      .on_cpu = uses(misses_.on_cpu())};
  counts.hits = dealt - counts.total();
  counts_ += counts;
}

void ExpertRunner::mix_on_device(int index, MixExpertsOp mix) {
  const OffloadedLayer& layer = memory_.layers[index];
  ExpertCache& cache = caches_[index];
  for (const int expert : misses_.admitted())
    layer.upload(stream_, {expert, 1}, layer.cache, cache.slot_of(expert));
  const size_t choice_bytes = layer.choice_bytes(mix.tokens);
  stream_.copy(memory_.device_choices.slice(0, choice_bytes), memory_.routing.slice(0, choice_bytes));
  mix.routed = layer.bank_in(layer.cache, {0, layer.slots});
  ops_.experts().mix(mix);

  mix.shared = {};
  mix.accumulate = true;
  const std::span<const int> streamed = misses_.streamed();
  streamer_.stream(layer, streamed, [&](const ExpertArrays& buffer, Range chunk) {
    mix.routed = layer.bank_in(buffer, {layer.slots + chunk.first, chunk.count});
    ops_.experts().mix(mix);
    // The step is done with the cache, so any slot may change.
    for (int place = 0; place < chunk.count; ++place) {
      const int expert = streamed[chunk.first + place];
      const int slot = slot_for_streamed(cache, expert);
      if (slot == ExpertCache::kNoSlot) continue;
      layer.copy_to_slot(stream_, buffer, place, slot);
      cache.put(expert, slot);
    }
  });
}

void ExpertRunner::mix_on_cpu(const OffloadedLayer& layer, const MixExpertsOp& mix,
                              const std::function<void()>& meanwhile) {
  const size_t offset = layer.input_offset(mix.tokens);
  const Span result = memory_.cpu_result.slice(0, layer.input_bytes(mix.tokens));
  host_.cpu->mix(layer.host, stream_.device().layout(),
                 {.x = reinterpret_cast<const float*>(memory_.downloaded_routing.data + offset),
                  .tokens = mix.tokens,
                  .width = mix.width,
                  .experts = mix.experts,
                  .chosen = mix.chosen,
                  .choices = memory_.downloaded_routing.as<ExpertChoice>(),
                  .activation = mix.activation,
                  .out = result.as<float>(),
                  .scratch = memory_.cpu_scratch.data},
                 meanwhile);
  // The device's experts are queued before this copy, so the result may take the place of their input.
  const Span term = memory_.routing.slice(offset, result.size);
  stream_.copy(result, term);
  const int values = mix.tokens * mix.width;
  ops_.add(
      {.terms = term.as<float>(), .term_count = 1, .term_stride = values, .values = values, .sum = mix.out});
}

/// A step that is too large for the CPU needs nearly every expert, so their copies need not wait for the
/// router.
void ExpertRunner::prefetch(int index, int tokens) {
  const OffloadedLayer& layer = memory_.layers[index];
  if (tokens <= layer.cpu_tokens) return;
  misses_.stream_all(caches_[index], /*prefetched=*/kMaxExperts);
  streamer_.prefetch(layer, misses_.streamed());
}

}  // namespace trivet
