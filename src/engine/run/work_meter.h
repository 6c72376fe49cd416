#pragma once

#include <cstdint>

#include "models/model.h"

namespace trivet {

/// Estimates a step's multiplications, which decide how large it may be and how often the host waits for it.
class WorkMeter {
 public:
  WorkMeter(const Model& model, uint64_t work_between_waits);

  /// The most tokens for a step whose longest sequence has `depth` positions.
  int max_tokens(int depth) const;
  int layers_between_waits(int tokens, int depth) const;

 private:
  uint64_t layer_work_per_token(int depth) const;

  uint64_t work_between_waits_;
  uint64_t weights_per_layer_;
  int query_width_;
};

}  // namespace trivet
