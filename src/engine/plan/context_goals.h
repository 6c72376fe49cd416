// The sizes of KV cache that fitting aims for.
#pragma once

#include "engine/options.h"
#include "models/model.h"

namespace trivet {

/// Tokens in the cache, for all sequences together, in ascending order. All four equal a stated context.
struct ContextGoals {
  /// If flags such as -ngl leave no other way, the cache shrinks to this.
  int last_resort = 0;
  /// Layers move to the CPU before the cache shrinks below this.
  int minimum = 0;
  /// To hold this, the model spreads over more devices, and its embedding table and experts move to the host.
  int usual = 0;
  /// The cache grows towards this only into memory that is to spare.
  int maximum = 0;
};

ContextGoals context_goals(const Model& model, const EngineOptions& options);

/// The most tokens that one sequence can have under these options, if memory allows: the stated context, or
/// else the trained length.
int context_limit(const Model& model, const EngineOptions& options);

}  // namespace trivet
