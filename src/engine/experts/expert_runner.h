#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "engine/experts/cpu_experts.h"
#include "engine/experts/expert_counts.h"
#include "engine/experts/expert_streamer.h"
#include "engine/experts/miss_planner.h"

namespace trivet {

/// What a device needs of its host to run offloaded experts.
struct ExpertHost {
  std::shared_ptr<CpuExperts> cpu;
  /// If empty, they are measured.
  std::optional<ExpertCosts> costs;
};

/// Runs one device's layers whose experts are in host memory. The device computes the experts that it has
/// cached and those that are copied to it, while the CPU computes the rest.
///
/// The device's kernels find an expert by its place: a slot of the cache, or after the slots its position
/// among the streamed ones. So the host rewrites the router's choices in every layer.
class ExpertRunner final : public ExpertOffload {
 public:
  /// Keeps references to all but `host`.
  ExpertRunner(Device& device, Stream& stream, Ops& ops, const ExpertMemory& memory, ExpertHost host);

  /// Comes after the experts are in host memory. Fills the caches.
  void load();
  /// Comes before a step's layers, while the stream is idle. Rows after the first `tokens` are padding.
  void begin_step(int tokens);
  void run(int layer, RouteOp route, MixExpertsOp mix) override;
  /// Since the last call.
  ExpertCounts take_counts() { return std::exchange(counts_, {}); }

 private:
  void reset_caches();
  std::span<ExpertChoice> route_and_wait(const OffloadedLayer& layer, const RouteOp& route);
  void deal_out(const ExpertCache& cache, std::span<ExpertChoice> choices);
  void mix_on_device(int index, MixExpertsOp mix);
  void mix_on_cpu(const OffloadedLayer& layer, const MixExpertsOp& mix,
                  const std::function<void()>& meanwhile);
  void prefetch(int index, int tokens);

  Stream& stream_;
  Ops& ops_;
  const ExpertMemory& memory_;
  ExpertHost host_;
  std::unique_ptr<Event> routed_;
  ExpertStreamer streamer_;
  /// One for each of `memory_.layers`.
  std::vector<ExpertCache> caches_;
  MissPlanner misses_;
  ExpertCounts counts_;
  int unpadded_tokens_ = 0;
  /// Set from a step's first layer until its last. A cache names an expert before its copy is done, so after
  /// a step that failed on the way, no slot can be trusted.
  bool is_step_unfinished_ = false;
};

}  // namespace trivet
