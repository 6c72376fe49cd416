#include "engine/plan/work.h"

#include <algorithm>
#include <climits>

namespace trivet {
namespace {

bool holds_experts(const Tensor& tensor) { return tensor.name.ends_with("_exps.weight"); }

}  // namespace

double share_read(const Model& model, const Tensor& tensor) {
  if (!holds_experts(tensor)) return 1;
  return static_cast<double>(model.hyperparameters().chosen_experts) /
         static_cast<double>(tensor.shape.back());
}

bool has_experts(const Model& model) { return std::ranges::any_of(model.file().tensors, holds_experts); }

WorkMeter::WorkMeter(const Model& model, uint64_t work_between_waits)
    : work_between_waits_(work_between_waits), query_width_(model.hyperparameters().query_width()) {
  for (const Tensor& tensor : model.file().tensors) {
    weights_per_layer_ += static_cast<uint64_t>(share_read(model, tensor) *
                                                static_cast<double>(tensor.rows() * tensor.columns()));
  }
  weights_per_layer_ /= model.hyperparameters().layers;
}

uint64_t WorkMeter::layer_work_per_token(int depth) const {
  return weights_per_layer_ + uint64_t{2} * depth * query_width_;
}

int WorkMeter::most_tokens(int depth) const {
  // A layer cannot be interrupted, and small steps are slow, so one layer may take a few times the usual
  // work.
  return static_cast<int>(
      std::clamp<uint64_t>(4 * work_between_waits_ / layer_work_per_token(depth), 1, INT_MAX));
}

int WorkMeter::layers_between_waits(int tokens, int depth) const {
  return static_cast<int>(
      std::clamp<uint64_t>(work_between_waits_ / (tokens * layer_work_per_token(depth)), 1, INT_MAX));
}

}  // namespace trivet
