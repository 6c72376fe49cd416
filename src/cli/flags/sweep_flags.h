#pragma once

#include <CLI/CLI.hpp>
#include <optional>
#include <vector>

#include "cli/flags/engine_flags.h"

namespace trivet {

/// `bench`'s -ngl, -ub and -t, which take lists. Each combination needs an engine of its own.
class SweepFlags {
 public:
  /// Replaces the flags that `engine` has added to `command`, which keeps references to both objects.
  void add_to(CLI::App& command, EngineFlags& engine);

  /// The engine's options with each combination of the listed values, in llama-bench's order.
  std::vector<EngineOptions> combinations(EngineFlags& engine) const;
  bool varies_micro_batch() const { return micro_batches_.size() > 1; }
  bool varies_threads() const { return threads_.size() > 1; }

 private:
  std::vector<std::optional<int>> gpu_layers_;
  std::vector<int> micro_batches_;
  std::vector<int> threads_;
};

}  // namespace trivet
