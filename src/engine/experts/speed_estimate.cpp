#include "engine/experts/speed_estimate.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/experts/cost_measurement.h"
#include "engine/run/stage_contents.h"

namespace trivet {
namespace {

/// What a decode step reaches of a device's peak bandwidth.
constexpr double kBandwidthShare = 0.6;
/// For an offloaded layer: the round trip to the host, and the launches that no recording hides.
constexpr double kBreakSeconds = 60e-6;

/// For so many misses of a gigabyte each, while the bus and the CPU work side by side.
double miss_seconds(double misses, const ExpertCosts& costs, std::optional<double> bus_share) {
  if (bus_share) return misses * std::max(*bus_share * costs.copy, (1 - *bus_share) * costs.read);
  const double quicker = std::min(costs.copy, costs.read);
  const double evenly = misses * costs.copy * costs.read / (costs.copy + costs.read);
  // Whole experts cannot be shared evenly, so one side is late by about half an expert.
  return std::min(evenly + quicker / 2, misses * quicker);
}

/// The bytes per second at which a decode step reads a stage's weights, or 0.
double stage_bandwidth(const DeviceBudget& budget, const Bandwidths& known) {
  if (budget.is_cpu) return known.host;
  if (known.gpu_peak > 0) return kBandwidthShare * known.gpu_peak;
  return budget.device != nullptr ? kBandwidthShare * budget.device->info().peak_bandwidth : 0;
}

std::optional<double> stage_seconds(const Model& model, const Capacity& capacity, const StagePlan& stage,
                                    const Device& cpu, const EngineOptions& options,
                                    const Bandwidths& known) {
  if (stage.part.layers == 0) return 0;
  const double bandwidth = stage_bandwidth(stage.budget, known);
  const bool reads_in_place = stage.use.host_experts > 0 && !stage.part.offloads_experts;
  if (bandwidth <= 0 || stage.part.shard_count() > 1 || stage.budget.rank != 0 || reads_in_place)
    return std::nullopt;
  double seconds =
      model.needs().bytes_per_token * stage.part.layers / model.hyperparameters().layers / bandwidth;
  if (!stage.runs_offloaded_experts()) return seconds;

  StageMemory memory(capacity, stage.budget, stage.part);
  const ExpertMemory experts = StageContents(model, capacity, stage.part, memory).experts;
  const Device* const device = stage.budget.device;
  std::optional<ExpertCosts> costs;
  if (device != nullptr) costs = stored_costs(*device, CpuExperts::describe(cpu, options.threads), experts);
  if (!costs && known.host <= 0) return std::nullopt;
  // Until the machine has been measured, the CPU reads every miss.
  const ExpertCosts speeds = costs.value_or(ExpertCosts{.read = 1e9 / known.host});
  const std::optional<double> bus_share = costs ? options.expert_bus_share : 0;
  for (const OffloadedLayer& layer : experts.layers) {
    const ExpertLimits& limits = layer.host.limits;
    const double misses = limits.chosen * (1 - static_cast<double>(layer.slots) / limits.experts);
    seconds += kBreakSeconds +
               miss_seconds(misses, speeds, bus_share) * static_cast<double>(layer.bytes_of_one()) / 1e9;
  }
  return seconds;
}

}  // namespace

std::optional<double> estimate_decode_speed(const Model& model, const Plan& plan, const Device& cpu,
                                            const EngineOptions& options, const Bandwidths& known) {
  double total = 0;
  for (const StagePlan& stage : plan.stages) {
    const std::optional<double> seconds = stage_seconds(model, plan.capacity, stage, cpu, options, known);
    if (!seconds) return std::nullopt;
    total += *seconds;
  }
  return 1 / total;
}

std::vector<std::string> describe_stored_costs(const Model& model, const Plan& plan, const Device& cpu,
                                               const EngineOptions& options) {
  std::vector<std::string> lines;
  for (const StagePlan& stage : plan.stages) {
    const Device* const device = stage.budget.device;
    if (device == nullptr || !stage.runs_offloaded_experts()) continue;
    StageMemory memory(plan.capacity, stage.budget, stage.part);
    const StageContents contents(model, plan.capacity, stage.part, memory);
    if (const auto costs =
            stored_costs(*device, CpuExperts::describe(cpu, options.threads), contents.experts)) {
      lines.push_back(fmt::format("as measured for {}, {}; {}", stage.budget.name, describe_costs(*costs),
                                  how_to_measure_again(*device)));
    }
  }
  return lines;
}

}  // namespace trivet
