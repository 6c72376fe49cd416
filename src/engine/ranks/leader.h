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
  /// Lets the others go.
  ~Leader();

  int ranks() const { return communicator_.size(); }
  /// The device of another rank. Throws unless that has the same model.
  DeviceBudget budget(int rank, const Model& model, const Layout& cpu_layout);
  /// A rank runs one stage at a time.
  std::unique_ptr<Stage> start_stage(const StagePlan& plan, const Capacity& capacity);

 private:
  Communicator& communicator_;
};

}  // namespace trivet
