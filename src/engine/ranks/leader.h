#pragma once

#include <memory>

#include "engine/run/stage.h"
#include "link/communicator.h"

namespace trivet {

/// Rank 0 of a job. It plans, tokenizes and samples, and each other rank runs one stage for it.
class Leader {
 public:
  explicit Leader(Communicator& communicator) : communicator_(communicator) {}
  Leader(const Leader&) = delete;
  Leader& operator=(const Leader&) = delete;
  /// Tells the other ranks to quit.
  ~Leader();

  int ranks() const { return communicator_.size(); }
  /// The budget of another rank's device. Throws unless that rank has the same model.
  DeviceBudget budget(int rank, const Model& model, const Layout& cpu_layout);
  /// Starts a stage on the plan's rank, whose earlier stage must have been destroyed.
  std::unique_ptr<Stage> start_stage(const StagePlan& plan, const Capacity& capacity);

 private:
  Communicator& communicator_;
};

}  // namespace trivet
