#pragma once

#include <algorithm>
#include <functional>
#include <span>
#include <vector>

#include "engine/options.h"
#include "engine/plan/plan.h"

namespace trivet {

/// The choices that decide how much memory a model takes, and where.
struct Placement {
  /// The KV cache's tokens, for all sequences together.
  int context = 0;
  int micro_batch = 0;
  /// The last so many layers run on the devices, with the output head if there are any.
  int device_layers = 0;
  /// Keep the embedding table on the host, even if no layer is there.
  bool host_embedding = false;
  TensorType key_type = TensorType::F16;
  TensorType value_type = TensorType::F16;
  /// The first so many layers keep their routed experts in host memory.
  int host_expert_layers = 0;
  int device_snapshots = 0;
  /// How many experts of each layer in host memory its device caches.
  int expert_slots = 0;
  /// The first so many layers keep their dense feed-forward networks in host memory.
  int host_feed_forward_layers = 0;
  bool has_large_stream_buffers = false;
  /// The devices read the experts in host memory, even if Planner::offloads_experts.
  bool reads_experts_in_place = false;
  /// The vision tower runs on the CPU. The embedding table is then on the host too.
  bool host_tower = false;
};

/// Whether the model's head sizes are multiples of the type's block size, as a quantized cache needs.
inline bool can_cache_as(TensorType type, const Model& model) {
  return std::ranges::all_of(model.needs().head_sizes,
                             [&](int size) { return size % type_info(type).block_weights == 0; });
}

/// Measures placements of one model on some devices and their host.
class Planner {
 public:
  /// Keeps references to all four.
  Planner(const Model& model, const EngineOptions& options, std::span<const DeviceBudget> devices,
          const DeviceBudget& host)
      : model_(model), options_(options), devices_(devices), host_(host) {}

  const Model& model() const { return model_; }
  const EngineOptions& options() const { return options_; }
  std::span<const DeviceBudget> devices() const { return devices_; }
  const DeviceBudget& host() const { return host_; }
  bool devices_are_cpus() const;
  /// Whether experts in host memory are cached and shared with the CPU, or else read in place.
  bool offloads_experts() const;
  /// A draft head needs the last layer whole, and in this process.
  bool can_run_draft_head() const;

  Plan plan(const Placement& placement) const;
  /// The stage on the device with the least room left. It is empty if no layer is on any device.
  StagePlan tightest(const Placement& placement) const;
  /// Whether each device's part is within what it has available, in buffers that it can allocate.
  bool fits(const Placement& placement) const;
  /// Shrinks the context until the placement fits and passes the optional test, but not below `minimum`.
  Placement with_fitting_context(Placement placement, int minimum,
                                 const std::function<bool(const Placement&)>& test = {}) const;

 private:
  Capacity capacity(const Placement& placement) const;
  std::vector<float> shares() const;
  StagePart part(const Placement& placement, Range device_layers) const;
  std::vector<StagePlan> device_stages(const Placement& placement) const;
  std::vector<StagePlan> by_rows(const Placement& placement) const;
  std::vector<StagePlan> in_proportion(const Placement& placement) const;
  std::vector<StagePlan> filled_from_the_last(const Placement& placement) const;

  const Model& model_;
  const EngineOptions& options_;
  std::span<const DeviceBudget> devices_;
  const DeviceBudget& host_;
};

}  // namespace trivet
