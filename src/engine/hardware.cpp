#include "engine/hardware.h"

#include <functional>

#include "engine/ranks/leader.h"

namespace trivet {
namespace {

template <class Bytes>
uint64_t sum_on(const Device* device, const std::vector<Plan>& engines, Bytes bytes) {
  uint64_t sum = 0;
  for (const Plan& engine : engines) {
    for (const StagePlan& stage : engine.stages)
      sum += stage.budget.device == device ? std::invoke(bytes, stage.use) : 0;
  }
  return sum;
}

}  // namespace

DeviceBudget Hardware::host() const {
  uint64_t unused_yet = sum_on(cpu, other_engines, &MemoryUse::paged);
  for (const Plan& engine : other_engines) unused_yet += engine.snapshots.host_bytes();
  return budget_of(*cpu).without(unused_yet);
}

std::vector<DeviceBudget> Hardware::budgets(const Model& model) const {
  std::vector<DeviceBudget> found;
  found.reserve(devices.size());
  for (Device* device : devices)
    found.push_back(device == cpu ? host()
                                  : budget_of(*device, sum_on(device, other_engines, &MemoryUse::total)));
  for (int rank = 1; leader != nullptr && rank < leader->ranks(); ++rank) {
    found.push_back(leader->budget(rank, model, cpu->layout()));
  }
  return found;
}

}  // namespace trivet
