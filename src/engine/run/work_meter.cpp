#include "engine/run/work_meter.h"

#include <algorithm>
#include <climits>

namespace trivet {

WorkMeter::WorkMeter(const Model& model, uint64_t work_between_waits)
    : work_between_waits_(work_between_waits),
      weights_per_layer_(
          static_cast<uint64_t>(model.needs().weights_per_token / model.hyperparameters().layers)),
      query_width_(model.needs().query_width) {}

uint64_t WorkMeter::layer_work_per_token(int depth) const {
  return weights_per_layer_ + uint64_t{2} * depth * query_width_;
}

int WorkMeter::max_tokens(int depth) const {
  // The host cannot wait within a layer, so only a smaller step bounds a layer's work. Small steps are slow,
  // so the bound is a few times the usual one.
  return static_cast<int>(
      std::clamp<uint64_t>(4 * work_between_waits_ / layer_work_per_token(depth), 1, INT_MAX));
}

int WorkMeter::layers_between_waits(int tokens, int depth) const {
  return static_cast<int>(
      std::clamp<uint64_t>(work_between_waits_ / (tokens * layer_work_per_token(depth)), 1, INT_MAX));
}

}  // namespace trivet
