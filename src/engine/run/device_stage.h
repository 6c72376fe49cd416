#pragma once

#include <map>
#include <memory>

#include "engine/run/segmented_recording.h"
#include "engine/run/work_meter.h"
#include "engine/run/worker.h"

namespace trivet {

/// Consecutive layers on one device. Decode steps are recorded once for each shape.
class DeviceStage final : public Stage {
 public:
  DeviceStage(std::unique_ptr<Worker> worker, const WorkMeter& meter)
      : worker_(std::move(worker)), meter_(meter) {}

  void load(ThreadPool& threads, const OnLoaded& on_loaded) override { worker_->load(threads, on_loaded); }
  void wait() override { worker_->stream().synchronize(); }
  Endpoint& endpoint() override { return worker_->endpoint(); }
  void begin(const Step& step) override;
  bool advance() override;
  std::span<const std::byte> results(int first, int count) override;
  std::span<const std::byte> logits(int row) override { return worker_->logits(row); }
  std::vector<LayerTrace> trace() override { return worker_->trace(); }
  int exact_tokens() const override { return worker_->exact_tokens(); }
  ExpertCounts take_expert_counts() override { return worker_->take_expert_counts(); }
  TowerRunner* tower() override { return worker_->tower(); }
  std::vector<CacheMemory*> caches() override { return {&worker_->cache()}; }
  std::string cache_identity() const override { return worker_->cache_identity(); }

 private:
  void replay_decode();
  std::vector<SegmentedRecording::Piece> decode_pieces(const StepShape& shape);
  void queue_start(const StepShape& shape, bool is_decode);
  void queue_layers(const StepShape& shape, int first, int end);

  std::unique_ptr<Worker> worker_;
  WorkMeter meter_;
  std::map<StepShape, SegmentedRecording> recordings_;
  const Step* step_ = nullptr;
  int next_layer_ = 0;
};

}  // namespace trivet
