// How a block hands a mixture of experts to the engine, when its routed experts are in host memory.
#pragma once

#include <vector>

#include "ops/experts.h"

namespace trivet {

/// One layer's routed experts, with their biases, in pinned host memory and in the device's layout.
struct HostExperts {
  /// Together they hold all experts, in order. All but the last are equally large.
  std::vector<ExpertBank> banks;
  ExpertLimits limits;
  bool has_biases = false;
};

class ExpertOffload {
 public:
  virtual ~ExpertOffload() = default;

  /// Routes the tokens, waits for their choices, and computes each chosen expert on the device or on the CPU.
  /// `layer` is from ModelMemory::offload. The ops lack the normalized input, the choices and the routed
  /// bank.
  virtual void run(int layer, RouteOp route, MixExpertsOp mix) = 0;
};

}  // namespace trivet
