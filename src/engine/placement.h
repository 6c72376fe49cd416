#pragma once

#include "engine/options.h"
#include "engine/plan.h"

namespace trivet {

/// The choices that decide how much memory a model takes, and where.
struct Placement {
  int context = 0;
  int micro_batch = 0;
  /// The last so many layers run on the device, with the output head if there are any.
  int device_layers = 0;
  /// Keep the embedding table on the host, even if no layer is there.
  bool host_embedding = false;
  TensorType key_type = TensorType::F16;
  TensorType value_type = TensorType::F16;
};

/// A quantized cache holds whole blocks of each head.
inline bool can_cache_as(TensorType type, const Hyperparameters& sizes) {
  return sizes.head_size % type_info(type).block_weights == 0;
}

/// Measures placements of one model on one device and its host.
class Planner {
 public:
  /// Keeps references to all four.
  Planner(const Model& model, const EngineOptions& options, const Target& device, const Target& host)
      : model_(model), options_(options), device_(device), host_(host) {}

  const Model& model() const { return model_; }
  const EngineOptions& options() const { return options_; }
  const Target& device() const { return device_; }
  bool device_is_host() const { return device_.device == host_.device; }

  Plan plan(const Placement& placement) const;
  /// What the placement takes on the device; nothing, if no layer is there.
  MemoryUse device_use(const Placement& placement) const;
  /// Whether that is within what the device has available, in buffers that it can allocate.
  bool fits(const Placement& placement) const;
  /// The placement with the largest context that fits, or with `least` if none from there on does.
  Placement with_fitting_context(Placement placement, int least) const;

 private:
  Capacity capacity(const Placement& placement) const;
  StagePart device_part(const Placement& placement) const;

  const Model& model_;
  const EngineOptions& options_;
  const Target& device_;
  const Target& host_;
};

}  // namespace trivet
