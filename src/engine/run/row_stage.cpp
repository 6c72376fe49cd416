#include "engine/run/row_stage.h"

#include <exception>
#include <utility>

namespace trivet {

RowStage::RowStage(std::vector<std::unique_ptr<Worker>> workers, const WorkMeter& meter, Link::Route route)
    : workers_(std::move(workers)),
      meter_(meter),
      exchange_(workers_, main().contents().layout.values(main().contents().limits.tokens), route) {}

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
    worker->slots().back_up(worker->stream(), step.slots);
  }
}

bool RowStage::advance() {
  const int values = main().contents().layout.values(step_->shape.tokens);
  exchange_.open(values);
  queue_step();
  if (exchange_.close()) return false;
  // The damaged keys and values are overwritten, but recurrent state has to be put back.
  for (const auto& worker : workers_) worker->slots().roll_back(worker->stream(), step_->slots);
  // A step has thousands of transfers, so on a flaky link a second try like the first could fail too.
  exchange_.open(values, AllReduce::Checks::AtOnce);
  queue_step();
  return false;
}

template <class Put>
void RowStage::queue_sum(Put put) {
  for (int device = 0; const auto& worker : workers_) {
    const Span term = exchange_.term(device++);
    worker->stream().zero(term);
    Pass pass = worker->pass(step_->shape);
    pass.sum = term.as<float>();
    put(*worker, pass, term);
  }
  exchange_.add_terms();
}

/// The input reaches all devices as a sum in which only the first has a term.
void RowStage::queue_input(Worker& worker, const Pass& pass, const Span& term) const {
  worker.stream().zero(worker.contents().activations.slice(0, term.size));
  if (&worker != &main()) return;
  if (!worker.part().embeds) return worker.stream().copy(worker.port().buffer().slice(0, term.size), term);
  embed(*pass.ops, worker.contents().embedding, pass.ids, pass.tokens, pass.sum);
}

void RowStage::queue_step() {
  const StepShape& shape = step_->shape;
  const int layers_between_waits = meter_.layers_between_waits(shape.tokens, step_->depth);
  queue_sum([&](Worker& worker, const Pass& pass, const Span& term) { queue_input(worker, pass, term); });
  for (int layer = 0; layer < main().part().layers; ++layer) {
    queue_sum([&](Worker& worker, const Pass& pass, const Span& /*term*/) {
      worker.contents().layers[layer].mixer->forward(pass, worker.contents().inputs.batch(shape));
    });
    queue_sum([&](Worker& worker, const Pass& pass, const Span& /*term*/) {
      worker.contents().layers[layer].feed_forward->forward(pass);
    });
    main().queue_trace(shape, layer);
    if ((layer + 1) % layers_between_waits == 0) main().pace();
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

void RowStage::copy_page(int from, int to) {
  for (const auto& worker : workers_) worker->copy_page(from, to);
}

std::vector<std::byte> RowStage::save_slot(int slot) {
  std::vector<std::byte> saved;
  for (const auto& worker : workers_) worker->slots().save(worker->stream(), slot, saved);
  return saved;
}

void RowStage::restore_slot(int slot, std::span<const std::byte> saved) {
  for (const auto& worker : workers_) saved = worker->slots().restore(worker->stream(), slot, saved);
}

}  // namespace trivet
