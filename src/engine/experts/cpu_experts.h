#pragma once

#include <functional>
#include <memory>
#include <string>

#include "device/device.h"
#include "models/expert_offload.h"

namespace trivet {

/// The threads that compute experts in host memory. All devices of an engine share them, since idle threads
/// spin for a while and would hold up those of the next device.
class CpuExperts {
 public:
  /// `threads` counts the caller; 0 takes one per core.
  CpuExperts(Device& cpu, int threads);

  /// Runs the op on the layer's experts, which are in `layout`, and returns when its output is written. The
  /// caller first runs `meanwhile`, if there is one, while the other threads start.
  void mix(const HostExperts& host, const Layout& layout, MixExpertsOp op,
           std::function<void()> meanwhile = {});
  /// What decides its speed: the processor, its instruction set and the number of threads.
  static std::string describe(const Device& cpu, int threads);
  const std::string& description() const { return description_; }

 private:
  Device& cpu_;
  std::string description_;
  std::unique_ptr<Stream> stream_;
  std::unique_ptr<Ops> ops_;
};

}  // namespace trivet
