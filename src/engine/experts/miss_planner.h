#pragma once

#include <span>
#include <vector>

#include "engine/experts/expert_cache.h"
#include "self_check/expert_costs.h"

namespace trivet {

/// Decides what becomes of a step's misses: the experts that it needs and the cache lacks. It reads no clock,
/// so the same steps always lead to the same decisions.
class MissPlanner {
 public:
  explicit MissPlanner(const ExpertCosts& costs = {});

  /// Shares the misses between the bus and the CPU, so that both finish as early as they can.
  void share(ExpertCache& cache);
  /// Streams all misses, for a step that is too large for the CPU. The first `prefetched` experts that are
  /// not cached are under way already, so they are listed whether the step needs them or not.
  void stream_all(const ExpertCache& cache, int prefetched);

  /// These have been given slots that the step does not use otherwise, and have to be copied there.
  std::span<const int> admitted() const { return admitted_; }
  /// These pass through the stream buffers. Their ids rise, so that neighbours take a single copy.
  std::span<const int> streamed() const { return streamed_; }
  std::span<const int> on_cpu() const { return on_cpu_; }

 private:
  void clear();
  double cpu_cost(const ExpertCache& cache, int expert) const;
  int balanced_copies(const ExpertCache& cache) const;
  void admit_on_credit(ExpertCache& cache);

  ExpertCosts costs_;
  /// The bus time that may be spent on admissions which do not pay within their own step.
  double credit_ = 0;
  std::vector<int> admitted_;
  std::vector<int> streamed_;
  std::vector<int> on_cpu_;
};

/// The slot that a streamed expert should take, or ExpertCache::kNoSlot. It is on the device already, so that
/// costs little.
int slot_for_streamed(const ExpertCache& cache, int expert);

}  // namespace trivet
