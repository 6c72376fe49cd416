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

/// For a gigabyte of misses, while the bus and the CPU work side by side.
double miss_seconds(const ExpertCosts& costs, std::optional<double> bus_share) {
  const double share = bus_share.value_or(costs.read / (costs.read + costs.copy));
  return std::max(share * costs.copy, (1 - share) * costs.read);
}

std::optional<double> stage_seconds(const Model& model, const Capacity& capacity, const StagePlan& stage,
                                    const Device& cpu, const EngineOptions& options) {
  if (stage.part.layers == 0) return 0;
  const Device* const device = stage.budget.device;
  if (device == nullptr || stage.budget.is_cpu || device->info().peak_bandwidth <= 0) return std::nullopt;
  double seconds = model.needs().bytes_per_token * stage.part.layers / model.hyperparameters().layers /
                   (kBandwidthShare * device->info().peak_bandwidth);

  StageMemory memory(capacity, stage.budget, stage.part);
  const ExpertMemory experts = StageContents(model, capacity, stage.part, memory).experts;
  if (experts.layers.empty()) return seconds;
  const std::optional<ExpertCosts> costs =
      stored_costs(*device, CpuExperts::describe(cpu, options.threads), experts);
  if (!costs) return std::nullopt;
  for (const OffloadedLayer& layer : experts.layers) {
    const ExpertLimits& limits = layer.host.limits;
    const double misses = limits.chosen * (1 - static_cast<double>(layer.slots) / limits.experts);
    seconds += kBreakSeconds + misses * static_cast<double>(layer.bytes_of_one()) / 1e9 *
                                   miss_seconds(*costs, options.expert_bus_share);
  }
  return seconds;
}

}  // namespace

std::optional<double> estimate_decode_speed(const Model& model, const Plan& plan, const Device& cpu,
                                            const EngineOptions& options) {
  if (std::ranges::none_of(plan.stages, &StagePlan::runs_offloaded_experts)) return std::nullopt;
  double total = 0;
  for (const StagePlan& stage : plan.stages) {
    const std::optional<double> seconds = stage_seconds(model, plan.capacity, stage, cpu, options);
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
