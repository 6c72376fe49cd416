#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "engine/run/all_reduce.h"
#include "engine/run/work_meter.h"
#include "engine/run/worker.h"

namespace trivet {

/// Tensor parallelism: each device has a shard of every layer, and a copy of the activations.
/// The links' checksums are read once, after the step, which is done again if a transfer was damaged.
class RowStage final : public Stage {
 public:
  /// The first worker has the head.
  RowStage(std::vector<std::unique_ptr<Worker>> workers, const WorkMeter& meter, Link::Route route);
  ~RowStage() override;

  void load(ThreadPool& threads, const OnLoaded& on_loaded) override;
  void wait() override;
  Endpoint& endpoint() override { return main().endpoint(); }
  void begin(const Step& step) override;
  bool advance() override;
  std::span<const std::byte> results(int first, int count) override;
  std::span<const std::byte> logits(int row) override { return main().logits(row); }
  std::vector<LayerTrace> trace() override { return main().trace(); }
  int exact_tokens() const override;
  std::vector<LinkHealth> links() const override { return all_reduce_.links(); }
  TowerRunner* tower() override { return main().tower(); }
  std::vector<CacheMemory*> caches() override;
  std::string cache_identity() const override;

 private:
  Worker& main() const { return *workers_.front(); }
  void queue_step();
  void queue_input();
  /// Queues one block on every device, with an all-reduce between its two halves if it asks for one.
  void queue_block(int layer, size_t index);

  std::vector<std::unique_ptr<Worker>> workers_;
  WorkMeter meter_;
  AllReduce all_reduce_;
  const Step* step_ = nullptr;
};

}  // namespace trivet
