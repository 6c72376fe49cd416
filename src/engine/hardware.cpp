#include "engine/hardware.h"

#include "engine/ranks/leader.h"

namespace trivet {

Target Hardware::host() const {
  uint64_t unused_yet = neighbour.snapshots.total();
  for (const StagePlan& stage : neighbour.stages)
    unused_yet += stage.target.device == cpu ? stage.use.paged : 0;
  return target_of(*cpu).without(unused_yet);
}

std::vector<Target> Hardware::targets(const Model& model) const {
  std::vector<Target> found;
  found.reserve(devices.size());
  for (Device* device : devices) {
    uint64_t held = 0;
    for (const StagePlan& stage : neighbour.stages)
      held += stage.target.device == device ? stage.use.total() : 0;
    found.push_back(device == cpu ? host() : target_of(*device, held));
  }
  for (int rank = 1; leader != nullptr && rank < leader->ranks(); ++rank) {
    found.push_back(leader->target(rank, model, cpu->layout()));
  }
  return found;
}

}  // namespace trivet
