// What the user is told when a model does not fit as asked.
#pragma once

#include <string>
#include <vector>

#include "engine/plan/placement.h"

namespace trivet {

/// "the model needs 5.10 GiB on CUDA0, which has 3.75 GiB available".
std::string describe_shortage(const MemoryUse& use, const DeviceBudget& budget, uint64_t available);

/// The flags or the quantization that would let a refused placement run.
std::string describe_remedies(const Planner& planner, const Placement& refused);

/// What was changed and why, and what would have avoided it. Empty if all is as asked.
std::vector<std::string> describe_fitting(const Planner& planner, const Placement& asked,
                                          const Placement& chosen);

}  // namespace trivet
