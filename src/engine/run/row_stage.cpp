#include "engine/run/row_stage.h"

#include <algorithm>
#include <exception>
#include <utility>

namespace trivet {

RowStage::RowStage(std::vector<std::unique_ptr<Worker>> workers, const WorkMeter& meter, Link::Route route)
    : workers_(std::move(workers)),
      meter_(meter),
      all_reduce_(workers_, main().contents().layout.values(main().contents().limits.tokens), route) {}

RowStage::~RowStage() {
  // One device may still be reading another's memory.
  for (const auto& worker : workers_) {
    try {
      worker->stream().synchronize();
    } catch (const std::exception&) {
      continue;  // A lost device reads nothing, and its error has been reported.
    }
  }
}

void RowStage::load(ThreadPool& threads, const OnLoaded& on_loaded) {
  for (const auto& worker : workers_) worker->load(threads, on_loaded);
}

void RowStage::wait() {
  for (const auto& worker : workers_) worker->stream().synchronize();
}

void RowStage::begin(const Step& step) {
  step_ = &step;
  for (const auto& worker : workers_) {
    worker->accept(step);
    worker->contents().inputs.upload(step.shape, step.is_decode(), worker->stream());
    if (step.shape.kind != StepKind::Commit) worker->cache().back_up(step[StepArray::Slots]);
  }
}

bool RowStage::advance() {
  if (step_->shape.kind == StepKind::Commit) {
    for (const auto& worker : workers_) worker->queue_commit(step_->shape);
    return false;
  }
  all_reduce_.open();
  queue_step();
  if (all_reduce_.close()) return false;
  // Doing the step again overwrites damaged keys and values, but recurrent state must be restored first.
  for (const auto& worker : workers_) worker->cache().roll_back((*step_)[StepArray::Slots]);
  // A step has thousands of transfers, so on a flaky link a second try like the first could fail too.
  all_reduce_.open(AllReduce::Checks::AfterEachTransfer);
  queue_step();
  return false;
}

/// Broadcasts the input, by an all-reduce in which the other devices give zeros.
void RowStage::queue_input() {
  const size_t bytes = sizeof(float) * main().contents().layout.values(step_->shape.tokens);
  all_reduce_.begin_sum(static_cast<int>(bytes / sizeof(float)));
  if (main().part().embeds) main().queue_input(step_->shape);
  const Span input = main().part().embeds ? main().contents().activations : main().endpoint().buffer();
  main().stream().copy(input.slice(0, bytes), all_reduce_.term(0));
  for (size_t device = 1; device < workers_.size(); ++device)
    workers_[device]->stream().zero(all_reduce_.term(device));

  all_reduce_.exchange();
  for (size_t device = 0; device < workers_.size(); ++device)
    all_reduce_.write_sum(device, {workers_[device]->contents().activations.as<float>()});
}

void RowStage::queue_block(int layer, size_t index) {
  const auto block_of = [&](size_t device) {
    return workers_[device]->contents().layers[layer][index].get();
  };
  const auto pass_of = [&](size_t device) { return workers_[device]->pass(step_->shape); };
  const bool has_sum = block_of(0)->sum_destination(pass_of(0)).has_value();
  if (has_sum) all_reduce_.begin_sum(step_->shape.tokens * main().contents().layout.width(0));
  for (size_t device = 0; device < workers_.size(); ++device) {
    Pass pass = pass_of(device);
    if (has_sum) {
      workers_[device]->stream().zero(all_reduce_.term(device));
      pass.partial_sum = all_reduce_.term(device).as<float>();
    }
    block_of(device)->forward(pass);
  }

  if (has_sum) all_reduce_.exchange();
  for (size_t device = 0; device < workers_.size(); ++device) {
    const Pass pass = pass_of(device);
    if (const auto destination = block_of(device)->sum_destination(pass))
      all_reduce_.write_sum(device, *destination);
    block_of(device)->resume(pass);
  }
}

void RowStage::queue_step() {
  const StepShape& shape = step_->shape;
  const int layers_between_waits = meter_.layers_between_waits(shape.tokens, step_->max_length);
  queue_input();
  for (int layer = 0; layer < main().part().layers; ++layer) {
    for (size_t index = 0; index < main().contents().layers[layer].size(); ++index) queue_block(layer, index);
    main().queue_trace(shape, layer);
    if ((layer + 1) % layers_between_waits == 0) main().limit_queue_depth();
  }
}

std::span<const std::byte> RowStage::results(int first, int count) {
  if (step_->is_decode()) {
    main().queue_results(step_->shape);
  } else if (count > 0) {
    main().queue_results(step_->shape, first, count);
  }
  return main().results(step_->shape, count);
}

int RowStage::exact_tokens() const {
  int tokens = main().exact_tokens();
  for (const auto& worker : workers_) tokens = std::min(tokens, worker->exact_tokens());
  return tokens;
}

std::vector<CacheMemory*> RowStage::caches() {
  std::vector<CacheMemory*> all;
  all.reserve(workers_.size());
  for (const auto& worker : workers_) all.push_back(&worker->cache());
  return all;
}

std::string RowStage::cache_identity() const {
  std::string text;
  for (const auto& worker : workers_) text += worker->cache_identity();
  return text;
}

}  // namespace trivet
