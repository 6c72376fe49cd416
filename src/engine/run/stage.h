#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "base/thread_pool.h"
#include "engine/cache/cache_memory.h"
#include "engine/experts/expert_counts.h"
#include "engine/run/step.h"
#include "link/link.h"

namespace trivet {

class TowerRunner;

using OnLoaded = std::function<void(uint64_t bytes)>;

/// A digest of what one layer gave in a step.
struct LayerTrace {
  int layer = 0;
  std::string device;
  uint32_t digest = 0;
};

/// Runs consecutive layers: on one device, on several that share each layer, or in another process.
class Stage {
 public:
  virtual ~Stage() = default;

  virtual void load(ThreadPool& threads, const OnLoaded& on_loaded) = 0;
  /// Returns when all that was asked of the stage is done. Throws if a device or a rank is lost.
  virtual void wait() = 0;
  /// Where activations arrive before a step and leave after it. Not for a stage that has the whole model.
  virtual Endpoint& endpoint() = 0;

  /// The caller must not change the step until its results are taken, or its activations have left.
  virtual void begin(const Step& step) = 0;
  /// Queues a bounded amount of the step, and returns whether there is more. The pipeline calls the stages in
  /// turn, so that one thread keeps all of them busy.
  virtual bool advance() = 0;
  /// Waits for the step, and gives the whole rows or the top logits of some of its StepArray::OutputRows.
  virtual std::span<const std::byte> results(int first, int count) = 0;
  /// All logits of one row of the last `results`. The bytes that `results` gave stay valid.
  virtual std::span<const std::byte> logits(int row) = 0;
  /// Waits for the step. Empty unless steps are traced.
  virtual std::vector<LayerTrace> trace() { return {}; }

  /// The most tokens in a step that the stage's kernels can make exact. See RaggedBatch::is_exact.
  virtual int exact_tokens() const { return 1; }
  /// Null unless the stage has the vision tower, in this process.
  virtual TowerRunner* tower() { return nullptr; }

  /// The links among the stage's own devices.
  virtual std::vector<LinkHealth> links() const { return {}; }
  /// For the steps since the last call.
  virtual ExpertCounts take_expert_counts() { return {}; }

  /// One for each of the stage's devices.
  virtual std::vector<CacheMemory*> caches() = 0;
  /// The `worker_identity` of each of them, once they are loaded. Empty without Capacity::exports_cache.
  virtual std::string cache_identity() const { return {}; }
};

}  // namespace trivet
