#include "engine/experts/cost_measurement.h"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "base/log.h"
#include "base/stopwatch.h"
#include "self_check/kernel_cache.h"

namespace trivet {
namespace {

/// About as many misses as one side takes in a layer of a decode step.
constexpr int kTrialExperts = 4;
constexpr int kTrialTokens = 16;

/// The median seconds for a gigabyte. `trial(layer, experts)` does the work for some of those experts, and
/// returns for how many. Each trial gets others, so that they come from memory and not from a cache.
template <class Trial>
double median_cost(const ExpertMemory& memory, const Trial& trial) {
  constexpr int kMinTrials = 5;
  constexpr int kMaxTrials = 200;
  constexpr double kEnoughSeconds = 0.1;

  const auto layers = static_cast<int>(memory.layers.size());
  std::vector<double> costs;
  double spent = 0;
  for (int n = 0; n < kMinTrials || (n < kMaxTrials && spent < kEnoughSeconds); ++n) {
    const OffloadedLayer& layer = memory.layers[n % layers];
    const int count = std::min(kTrialExperts, layer.host.limits.chosen);
    const int first = n / layers * count % (layer.host.limits.experts - count + 1);
    Stopwatch stopwatch;
    const int done = trial(layer, Range{first, count});
    const double seconds = stopwatch.lap();
    costs.push_back(seconds * 1e9 / static_cast<double>(done * layer.bytes_of_one()));
    spent += seconds;
  }
  std::ranges::sort(costs);
  return costs[costs.size() / 2];
}

double copy_cost(Stream& stream, const ExpertMemory& memory) {
  const std::unique_ptr<Event> done = stream.create_event();
  return median_cost(memory, [&](const OffloadedLayer& layer, Range experts) {
    for (int i = 0; i < experts.count; ++i)
      layer.upload(stream, {experts.first + i, 1}, memory.stream_buffers[0], i % layer.buffer_experts);
    done->mark();
    done->wait();
    return experts.count;
  });
}

/// For each of so many tokens, which all choose the same experts.
double cpu_cost(CpuExperts& cpu, const Layout& layout, const ExpertMemory& memory, int tokens) {
  auto* const x = memory.downloaded_routing.as<float>();
  auto* const choices = memory.device_choices.as<ExpertChoice>();
  std::fill_n(x, memory.downloaded_routing.size / sizeof(float), 1.0F);
  return median_cost(memory, [&](const OffloadedLayer& layer, Range experts) {
    for (int i = 0; i < tokens * experts.count; ++i) choices[i] = {experts.first + i % experts.count, 1};
    cpu.mix(layer.host, layout,
            {.x = x,
             .tokens = tokens,
             .width = layer.host.limits.width,
             .experts = layer.host.limits.experts,
             .chosen = experts.count,
             .choices = choices,
             .out = memory.cpu_result.as<float>(),
             .scratch = memory.cpu_scratch.data});
    return tokens * experts.count;
  });
}

/// Every layer's `cpu_tokens` is at least 32, or else a whole step.
int trial_tokens(const ExpertMemory& memory) {
  return std::min(kTrialTokens, memory.layers.front().cpu_tokens);
}

std::string cost_key(const std::string& cpu, const ExpertMemory& memory) {
  const Matrix& gate = memory.layers.front().host.banks.front().gate.first;
  return fmt::format("{}; {} {}x{}, {} tokens{}", cpu, type_info(gate.type).name, gate.rows, gate.columns,
                     trial_tokens(memory), is_pinned(memory.layers.front().host_kind) ? "" : ", pageable");
}

}  // namespace

std::string describe_costs(const ExpertCosts& costs) {
  return fmt::format(
      "the bus copies {:.1f} GB/s of experts, and the CPU computes {:.1f} GB/s for one token and {:.1f} GB/s "
      "for "
      "many",
      1 / costs.copy, 1 / costs.read, 1 / costs.multiply);
}

std::string how_to_measure_again(const Device& device) {
  return fmt::format("after `trivet tune --device {}`, the next load measures again", device.info().name);
}

std::optional<ExpertCosts> stored_costs(const Device& device, const std::string& cpu,
                                        const ExpertMemory& memory) {
  const KernelRecord record = KernelCache(device).load();
  const auto known = record.expert_costs.find(cost_key(cpu, memory));
  return known != record.expert_costs.end() ? std::optional(known->second) : std::nullopt;
}

ExpertCosts stored_or_measured_costs(Stream& stream, CpuExperts& cpu, const ExpertMemory& memory) {
  if (const auto known = stored_costs(stream.device(), cpu.description(), memory)) return *known;
  const Layout& layout = stream.device().layout();
  const ExpertCosts costs{.copy = copy_cost(stream, memory),
                          .read = cpu_cost(cpu, layout, memory, 1),
                          .multiply = cpu_cost(cpu, layout, memory, trial_tokens(memory))};
  const KernelCache cache(stream.device());
  KernelRecord record = cache.load();
  // Another first load may be under way, and both should use what later runs will find.
  record.expert_costs.try_emplace(cost_key(cpu.description(), memory), costs);
  try {
    cache.save(record);
    const ExpertCosts kept = stored_costs(stream.device(), cpu.description(), memory).value_or(ExpertCosts{});
    log_info(fmt::format("note: {}; {}", describe_costs(kept), how_to_measure_again(stream.device())));
    return kept;
  } catch (const Error& error) {
    log_info(fmt::format("note: the speeds of the bus and the CPU are assumed, because {}", error.what()));
    return {};
  }
}

}  // namespace trivet
