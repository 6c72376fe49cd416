#include "engine/hardware.h"

#include "engine/ranks/leader.h"

namespace trivet {

DeviceBudget Hardware::host() const {
  uint64_t unused_yet = other_engine.snapshots.host_bytes();
  for (const StagePlan& stage : other_engine.stages)
    unused_yet += stage.budget.device == cpu ? stage.use.paged : 0;
  return budget_of(*cpu).without(unused_yet);
}

std::vector<DeviceBudget> Hardware::budgets(const Model& model) const {
  std::vector<DeviceBudget> found;
  found.reserve(devices.size());
  for (Device* device : devices) {
    uint64_t held = 0;
    for (const StagePlan& stage : other_engine.stages)
      held += stage.budget.device == device ? stage.use.total() : 0;
    found.push_back(device == cpu ? host() : budget_of(*device, held));
  }
  for (int rank = 1; leader != nullptr && rank < leader->ranks(); ++rank) {
    found.push_back(leader->budget(rank, model, cpu->layout()));
  }
  return found;
}

}  // namespace trivet
