#pragma once

#include "device/stream.h"
#include "ops/experts.h"

namespace trivet {

/// The CPU's stream, which can also compute on weights that lie in host memory in the GPUs' layout. One copy
/// of an expert thus serves both the CPU and plain copies to a GPU. Reach it by a `dynamic_cast`.
class HostStream : public Stream {
 public:
  using Stream::Stream;

  /// Runs the op on the caller and the stream's threads, and returns when it is done. Every pointer is to
  /// host memory, and the matrices are in kernels::GpuLayout, aligned to 16 bytes. `staging` is not used.
  /// It allocates nothing, and a token's result has the same bits at any thread count and in any batch.
  /// Unless `meanwhile` is empty, the caller runs it once while the other threads start, so that it can queue
  /// a GPU's work without delaying them.
  virtual void mix_experts_in_gpu_layout(const MixExpertsOp& op, const std::function<void()>& meanwhile) = 0;
};

}  // namespace trivet
