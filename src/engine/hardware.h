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
  /// For what does not fit there.
  Device* cpu = nullptr;
  /// If set, each other rank's device follows these.
  Leader* leader = nullptr;
  /// The plan of another engine of this process, such as a draft model's. Not every driver tells what that
  /// holds, and the host does not count a cache or snapshots before they are used.
  Plan other_engine;

  /// Of `devices` and the other ranks.
  std::vector<DeviceBudget> budgets(const Model& model) const;
  /// Of `cpu`.
  DeviceBudget host() const;
};

}  // namespace trivet
