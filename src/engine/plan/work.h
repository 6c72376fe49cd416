// How much a token costs, which decides how large a step may be and how often the host waits.
#pragma once

#include <cstdint>

#include "models/model.h"

namespace trivet {

/// The share of a tensor that one token reads: below 1 for routed experts.
double share_read(const Model& model, const Tensor& tensor);
bool has_experts(const Model& model);

class WorkMeter {
 public:
  WorkMeter(const Model& model, uint64_t work_between_waits);

  /// The most tokens for a step whose longest sequence has `depth` positions.
  int most_tokens(int depth) const;
  int layers_between_waits(int tokens, int depth) const;

 private:
  uint64_t layer_work_per_token(int depth) const;

  uint64_t work_between_waits_;
  uint64_t weights_per_layer_ = 0;
  int query_width_;
};

}  // namespace trivet
