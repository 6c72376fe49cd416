#include "serving/pool/memory_sharing.h"

#include <algorithm>
#include <span>
#include <vector>

#include "device/buffer.h"
#include "engine/plan/fit.h"
#include "engine/plan/host_budget.h"

namespace trivet {
namespace {

/// The most that unloading an engine can add to a budget. Hardware::host subtracts a cache on the CPU in
/// full, although the system already counts the pages that are in use, so those may come back twice.
uint64_t bytes_freed_by(const Plan& engine, const DeviceBudget& budget) {
  uint64_t bytes = budget.is_cpu ? host_bytes(engine, budget) + 2 * engine.snapshots.host_bytes() : 0;
  for (const StagePlan& stage : engine.stages) {
    if (stage.budget.device == budget.device) bytes += budget.is_cpu ? stage.use.paged : stage.use.total();
  }
  return bytes;
}

DeviceBudget after_unloading(std::span<const Plan> engines, DeviceBudget budget) {
  for (const Plan& engine : engines) {
    const uint64_t freed = bytes_freed_by(engine, budget);
    budget.available = std::min(budget.available + freed, budget.memory);
    budget.limit = std::min(budget.limit + freed, budget.memory);
  }
  return budget;
}

/// Plans as if the host had so many more bytes free.
Plan fit_with_more_host(const Model& model, const EngineOptions& options, std::vector<DeviceBudget> budgets,
                        DeviceBudget host, uint64_t bytes) {
  const auto grow = [bytes](DeviceBudget& budget) {
    budget.available += budget.is_cpu ? bytes : 0;
    budget.limit += budget.is_cpu ? bytes : 0;
  };
  std::ranges::for_each(budgets, grow);
  grow(host);
  return fit(model, options, budgets, host);
}

void put_emptiest_first(std::vector<DeviceBudget>& budgets, const EngineOptions& options) {
  if (options.split != SplitMode::AsNeeded) return;
  auto emptiest = budgets.begin();
  for (auto other = budgets.begin(); other != budgets.end(); ++other) {
    if (other->memory == emptiest->memory && other->available > emptiest->available) emptiest = other;
  }
  std::rotate(budgets.begin(), emptiest, emptiest + 1);
}

int layers_on_cpu(const Plan& plan) {
  int layers = 0;
  for (const StagePlan& stage : plan.stages) layers += stage.budget.is_cpu ? stage.part.layers : 0;
  return layers;
}

/// Whether the plan takes memory that is meant to be left to a driver or to other programs.
bool is_tight(const Plan& plan) {
  return std::ranges::any_of(
      plan.stages, [](const StagePlan& stage) { return stage.use.total() > stage.budget.available; });
}

}  // namespace

bool is_as_good(const Plan& plan, const Plan& best) {
  return plan.capacity.context >= best.capacity.context &&
         plan.capacity.micro_batch >= best.capacity.micro_batch &&
         plan.capacity.device_snapshots >= best.capacity.device_snapshots &&
         plan.stages.size() <= best.stages.size() && layers_on_cpu(plan) <= layers_on_cpu(best) &&
         plan.sum(&MemoryUse::host_experts) <= best.sum(&MemoryUse::host_experts) &&
         plan.sum(&MemoryUse::expert_cache) >= best.sum(&MemoryUse::expert_cache) && !is_tight(plan);
}

size_t engines_in_the_way(const Model& model, const Hardware& hardware, const EngineOptions& options,
                          uint64_t releasable) {
  const std::span<const Plan> others = hardware.other_engines;
  if (others.empty()) return 0;
  const std::vector<DeviceBudget> measured = hardware.budgets(model);
  const DeviceBudget host = hardware.host();
  const auto plan_without = [&](size_t count) {
    std::vector<DeviceBudget> budgets = measured;
    for (DeviceBudget& budget : budgets) budget = after_unloading(others.first(count), budget);
    if (count < others.size()) put_emptiest_first(budgets, options);
    // The prompt cache gives up memory only for a model that would not fit otherwise, so others go first.
    return fit_with_more_host(model, options, budgets, after_unloading(others.first(count), host),
                              count == others.size() ? releasable : 0);
  };

  const Plan alone = plan_without(others.size());
  for (size_t count = 0; count < others.size(); ++count) {
    try {
      if (is_as_good(plan_without(count), alone)) return count;
    } catch (const OutOfMemory&) {
      continue;
    }
  }
  return others.size();
}

uint64_t host_bytes_in_the_way(const Model& model, const Hardware& hardware, const EngineOptions& options,
                               uint64_t releasable) {
  if (releasable == 0) return 0;
  for (const uint64_t bytes : {uint64_t{0}, releasable / 4, releasable / 2, releasable}) {
    try {
      fit_with_more_host(model, options, hardware.budgets(model), hardware.host(), bytes);
      return bytes;
    } catch (const OutOfMemory&) {
      continue;
    }
  }
  return 0;
}

Hardware with_emptiest_device_first(const Model& model, Hardware hardware, const EngineOptions& options) {
  if (hardware.other_engines.empty()) return hardware;
  std::vector<DeviceBudget> budgets = hardware.budgets(model);
  put_emptiest_first(budgets, options);
  std::ranges::transform(budgets, hardware.devices.begin(), &DeviceBudget::device);
  return hardware;
}

}  // namespace trivet
