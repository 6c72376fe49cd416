#include "engine/run/worker.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "ops/checksum.h"

namespace trivet {

Worker::Worker(const Model& model, const Capacity& capacity, const StagePlan& plan,
               const StreamOptions& options)
    : vocabulary_(model.hyperparameters().vocabulary),
      pages_(capacity.pages()),
      plan_(plan),
      memory_(capacity, plan),
      contents_(model, capacity, plan.part, memory_),
      stream_(device().create_stream(options)),
      ops_(stream_->create_ops(contents_.limits, contents_.workspace)),
      pace_(stream_->create_event()) {
  if (contents_.port) port_.emplace(device(), *stream_, *ops_, *contents_.port, capacity.link_checksums);
}

void Worker::load(ThreadPool& threads, const OnLoaded& on_loaded) {
  load_weights(plan_.budget, memory_.weight_slots(), threads, on_loaded);
  for (const Span& span : memory_.zeroed()) stream_->zero(span);
  zero_pages_through(0);
  stream_->zero(contents_.trace.device);
  contents_.inputs.clear(*stream_);
  stream_->synchronize();
}

/// Pages are handed out from the lowest, and zeroed only as they come into use. So start-up does not wait for
/// a large cache, and the host gives no memory to the part of it that is never used.
void Worker::zero_pages_through(int page) {
  constexpr int kPagesAtOnce = 32;
  if (page < zeroed_pages_) return;
  const int end = std::min(round_up(page + 1, kPagesAtOnce), pages_);
  for (const Span& pages : memory_.paged()) {
    const size_t bytes = pages.size / pages_;
    stream_->zero(pages.slice(zeroed_pages_ * bytes, (end - zeroed_pages_) * bytes));
  }
  zeroed_pages_ = end;
}

void Worker::accept(const Step& step) {
  stream_->synchronize();
  for (const std::span<const int32_t> pages : step.page_lists) zero_pages_through(std::ranges::max(pages));
  contents_.inputs.write(step, *stream_);
  accepted_ = step.shape;
}

Pass Worker::pass(const StepShape& shape) const {
  return contents_.layout.pass(*ops_, contents_.activations, shape.tokens, contents_.inputs.ids(shape));
}

void Worker::pace() {
  pace_->wait();
  pace_->mark();
}

void Worker::queue_results(const StepShape& shape) { queue_head(pass(shape), shape.candidates); }

void Worker::queue_results(const StepShape& shape, int first, int count) {
  const ActivationLayout& layout = contents_.layout;
  for (int array = 0; array < layout.arrays(); ++array) {
    ops_->gather({.in = layout.array(contents_.activations, array, shape.tokens),
                  .indices = contents_.inputs.output_rows(shape) + first,
                  .rows = count,
                  .columns = layout.width(array),
                  .out = layout.array(contents_.output_rows, array, count)});
  }
  queue_head(layout.pass(*ops_, contents_.output_rows, count, contents_.inputs.output_ids(shape) + first),
             shape.candidates);
}

void Worker::queue_head(const Pass& pass, int candidates) {
  // The model's last feed-forward block matters only to the rows that give logits. In a row split, it takes
  // all the devices, which have run it already.
  if (part().shard_count() == 1) contents_.layers.back().feed_forward->forward(pass);
  auto* const logits = contents_.logits.device.as<float>();
  project(*ops_, {pass.residual, pass.tokens, contents_.head.norm}, {{&contents_.head.linear, logits}});

  const Mirrored results = results_place(pass.tokens, candidates);
  if (candidates != kAllLogits) {
    ops_->top_candidates({logits, pass.tokens, vocabulary_, candidates, results.device.as<Candidate>()});
  }
  stream_->copy(results.device, results.pinned);
}

Mirrored Worker::results_place(int rows, int candidates) const {
  if (candidates == kAllLogits) return contents_.logits.slice(0, sizeof(float) * rows * vocabulary_);
  return contents_.candidates.slice(0, sizeof(Candidate) * rows * candidates);
}

std::span<const std::byte> Worker::results(const StepShape& shape, int count) {
  stream_->synchronize();
  const Span pinned = results_place(count, shape.candidates).pinned;
  return {pinned.data, pinned.size};
}

std::span<const std::byte> Worker::logits(int row) {
  const size_t bytes = sizeof(float) * vocabulary_;
  const Mirrored place = contents_.logits.slice(row * bytes, bytes);
  stream_->copy(place.device, place.pinned);
  stream_->synchronize();
  return {place.pinned.data, bytes};
}

void Worker::copy_page(int from, int to) {
  zero_pages_through(to);
  for (const Span& pages : memory_.paged()) {
    const size_t bytes = pages.size / pages_;
    stream_->copy(pages.slice(from * bytes, bytes), pages.slice(to * bytes, bytes));
  }
}

int Worker::trace_words(const StepShape& shape) const {
  return ceil_div(shape.tokens * contents_.layout.width(0), ChecksumOp::kRunWords);
}

void Worker::queue_trace(const StepShape& shape, int layer) {
  if (contents_.trace.device.size == 0) return;
  auto* const words = contents_.trace.device.as<uint32_t>();
  ops_->checksum({.words = contents_.activations.as<uint32_t>(),
                  .count = shape.tokens * contents_.layout.width(0),
                  .serial = words,
                  .checksums = words + 1 + layer * trace_words(shape)});
}

std::vector<LayerTrace> Worker::trace() {
  if (contents_.trace.device.size == 0) return {};
  stream_->copy(contents_.trace.device, contents_.trace.pinned);
  stream_->synchronize();
  std::vector<LayerTrace> layers;
  const uint32_t* word = contents_.trace.pinned.as<uint32_t>() + 1;
  for (int layer = 0; layer < part().layers; ++layer) {
    uint32_t digest = 0;
    for (int i = 0; i < trace_words(accepted_); ++i) digest = scramble(digest + *word++);
    layers.push_back({part().first_layer + layer, plan_.budget.name, digest});
  }
  return layers;
}

}  // namespace trivet
