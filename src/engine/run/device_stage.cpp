#include "engine/run/device_stage.h"

#include <algorithm>

namespace trivet {

void DeviceStage::begin(const Step& step) {
  worker_->accept(step);
  step_ = &step;
  next_layer_ = 0;
}

bool DeviceStage::advance() {
  if (step_->is_decode()) {
    replay_decode();
    return false;
  }
  const StepShape& shape = step_->shape;
  if (next_layer_ == 0) {
    queue_start(shape, /*is_decode=*/false);
  } else {
    worker_->limit_queue_depth();
  }
  const int first = next_layer_;
  next_layer_ +=
      std::min(worker_->part().layers - first, meter_.layers_between_waits(shape.tokens, step_->max_length));
  queue_layers(shape, first, next_layer_);
  if (next_layer_ < worker_->part().layers) return true;
  worker_->queue_follow(shape, /*is_decode=*/false);
  return false;
}

void DeviceStage::replay_decode() {
  const StepShape& shape = step_->shape;
  auto found = recordings_.find(shape);
  if (found == recordings_.end())
    found = recordings_.try_emplace(shape, worker_->stream(), decode_pieces(shape)).first;
  found->second.replay();
}

std::vector<SegmentedRecording::Piece> DeviceStage::decode_pieces(const StepShape& shape) {
  std::vector<SegmentedRecording::Piece> pieces;
  pieces.push_back({[this, shape] { queue_start(shape, /*is_decode=*/true); }});
  if (shape.kind == StepKind::Commit) {
    pieces.push_back({[this, shape] { worker_->queue_commit(shape); }});
    return pieces;
  }
  if (shape.kind == StepKind::FirstGuess || shape.kind == StepKind::NextGuess) {
    pieces.push_back({[this, shape] { worker_->queue_guess(shape); }});
    return pieces;
  }
  const Pass pass = worker_->pass(shape);
  for (int index = 0; index < worker_->part().layers; ++index) {
    for (const BlockPtr& block : worker_->contents().layers[index])
      pieces.push_back({[&block, pass] { Worker::queue(*block, pass); }, block->needs_host()});
    if (worker_->is_traced())
      pieces.push_back({[this, shape, index] { worker_->queue_trace(shape, index); }});
  }
  if (!worker_->part().outputs) return pieces;
  pieces.push_back({[this, shape] { worker_->queue_results(shape); }});
  pieces.push_back({[this, shape] { worker_->queue_follow(shape, /*is_decode=*/true); }});
  return pieces;
}

void DeviceStage::queue_start(const StepShape& shape, bool is_decode) {
  worker_->contents().inputs.upload(shape, is_decode, worker_->stream());
  const bool runs_layers = shape.kind == StepKind::Plain || shape.kind == StepKind::Verify;
  if (worker_->part().embeds && runs_layers) worker_->queue_input(shape);
}

void DeviceStage::queue_layers(const StepShape& shape, int first, int end) {
  const Pass pass = worker_->pass(shape);
  for (int index = first; index < end; ++index) {
    Worker::queue(worker_->contents().layers[index], pass);
    worker_->queue_trace(shape, index);
  }
}

std::span<const std::byte> DeviceStage::results(int first, int count) {
  if (count > 0 && !step_->is_decode()) worker_->queue_results(step_->shape, first, count);
  return worker_->results(step_->shape, count);
}

}  // namespace trivet
