#pragma once

#include <vector>

#include "engine/plan/device_budget.h"
#include "engine/plan/plan.h"
#include "models/model.h"

namespace trivet {

class Leader;

/// What an engine may run on. All of it outlives the engine.
struct Hardware {
  /// In the order in which layers go to them. The CPU may be among them.
  std::vector<Device*> devices;
  /// Runs the layers that do not fit on `devices`.
  Device* cpu = nullptr;
  /// Set under MPI. The other ranks' devices then come after `devices`.
  Leader* leader = nullptr;
  /// The plans of this process's other engines, such as a draft model's. Their memory must be subtracted by
  /// hand, since not every driver reports it, and the host counts a cache or a snapshot only once it is used.
  std::vector<Plan> other_engines;

  /// The budgets of `devices`, and then of the other ranks.
  std::vector<DeviceBudget> budgets(const Model& model) const;
  /// The budget of `cpu`.
  DeviceBudget host() const;
};

}  // namespace trivet
