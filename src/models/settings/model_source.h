#pragma once

#include "models/settings/hyperparameters.h"
#include "models/settings/settings.h"

namespace trivet {

/// Choices that change how a model is computed, but not what.
struct ModelOptions {
  /// Whether the end of one hyper-connection and the start of the next are one op.
  bool fuses_hyper_connections = true;
};

/// What an architecture makes its network from. None of it outlives Architecture::read.
struct ModelSource {
  Settings& settings;
  const Hyperparameters& sizes;
  const ModelOptions& options;

  /// A width for each layer.
  std::vector<int> widths(std::string_view key) const {
    return settings.integers_by_layer(key, sizes.layers, 1, kMaxWidth);
  }
};

}  // namespace trivet
