#pragma once

#include <cstdint>
#include <optional>

#include "format/tensor_type.h"

namespace trivet {

/// What is asked of an engine. A stated value is kept; fitting may lower one that is left empty.
struct EngineOptions {
  /// The tokens that the cache holds, for all sequences together.
  std::optional<int> context;
  /// The most tokens in one step.
  std::optional<int> micro_batch;
  /// How many layers, counted from the last, run on the GPU. The others run on the CPU.
  std::optional<int> gpu_layers;
  /// Fail rather than place a layer on the CPU.
  bool no_cpu = false;
  /// The most sequences that are alive at once.
  int sequences = 1;
  /// Logits will be wanted for most tokens, so it pays to compute many rows of them at once.
  bool many_logits = false;
  TensorType key_type = TensorType::F16;
  TensorType value_type = TensorType::F16;
  /// For loading and for the CPU backend; 0 takes one per core.
  int threads = 0;
  /// Drivers cancel work that runs for some 20 seconds, so the host waits for the device after about this
  /// many multiplications: a second or two on a small integrated GPU.
  uint64_t work_between_waits = uint64_t{1} << 39;
};

}  // namespace trivet
