// How a block hands a mixture of experts to the engine, when its routed experts are in host memory.
#pragma once

#include <algorithm>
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

/// The device memory through which a prompt's experts pass, if the device's kernels read them in place. It
/// has at most one bit for each of their weights, so that moving a layer's experts to the host always saves
/// memory.
constexpr size_t expert_staging_bytes(size_t experts, size_t hidden, size_t width) {
  constexpr size_t kMaxBytes = size_t{64} << 20;
  return std::min(3 * experts * hidden * width / 8, kMaxBytes);
}

class ExpertOffload {
 public:
  virtual ~ExpertOffload() = default;

  /// Routes the tokens, waits for their choices, and computes each chosen expert on the device or on the CPU.
  /// `layer` is from ModelMemory::offload. The ops lack the choices and the routed bank. They lack the
  /// normalized input too, unless the experts take another input than the router's.
  virtual void run(int layer, RouteOp route, MixExpertsOp mix) = 0;
};

}  // namespace trivet
