#include "engine/run/worker.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "engine/cache/cache_identity.h"
#include "ops/checksum.h"

namespace trivet {

Worker::Worker(const Model& model, const Capacity& capacity, const StagePlan& plan,
               const StreamOptions& options, const ExpertHost& expert_host)
    : output_width_(model.output_width(capacity.output)),
      exports_cache_(capacity.exports_cache),
      plan_(plan),
      stream_options_(options),
      memory_(capacity, plan),
      contents_(model, capacity, plan.part, memory_),
      stream_(device().create_stream(options)),
      ops_(stream_->create_ops(contents_.limits, contents_.workspace)),
      pace_(stream_->create_event()),
      cache_(memory_.cache_arrays(), *stream_) {
  if (contents_.endpoint)
    endpoint_.emplace(device(), *stream_, *ops_, *contents_.endpoint, capacity.link_checksums);
  if (!contents_.experts.layers.empty())
    experts_ = std::make_unique<ExpertRunner>(device(), *stream_, *ops_, contents_.experts, expert_host);
}

void Worker::load(ThreadPool& threads, const OnLoaded& on_loaded) {
  FastHash weights{};
  load_weights(plan_.budget, memory_.weight_slots(), threads, on_loaded, exports_cache_ ? &weights : nullptr);
  if (exports_cache_) cache_identity_ = worker_identity(plan_, stream_options_, weights);
  for (const LookedUpRows& lookup : memory_.lookups()) cache_identity_ += lookup.table->version();
  if (experts_) {
    experts_->load();
    on_loaded(plan_.use.expert_cache);
  }
  for (const Span& span : memory_.zeroed()) stream_->zero(span);
  // Page table entries that were never set name page 0.
  for (const CacheKind kind : {CacheKind::Pages, CacheKind::WindowPages}) cache_.zero_new_pages(kind, 0);
  stream_->zero(contents_.trace.device);
  contents_.inputs.clear(*stream_);
  stream_->synchronize();
}

void Worker::accept(const Step& step) {
  stream_->synchronize();
  for (const std::span<const int32_t> pages : step.page_lists)
    cache_.zero_new_pages(CacheKind::Pages, std::ranges::max(pages));
  if (!step.window_pages.empty())
    cache_.zero_new_pages(CacheKind::WindowPages, std::ranges::max(step.window_pages));
  contents_.inputs.write(step, *stream_);
  accepted_ = step.shape;
  const int padding = step.shape.sequences - static_cast<int>(step.page_lists.size());
  if (experts_) experts_->begin_step(step.shape.tokens - padding);
}

Pass Worker::pass(const StepShape& shape) const {
  return {.ops = ops_.get(),
          .tokens = shape.tokens,
          .ids = contents_.inputs.array(shape, StepArray::Ids),
          .hidden = contents_.activations.as<float>(),
          .layout = &contents_.layout,
          .has_input_rows = shape.has_input_rows,
          .batch = contents_.inputs.batch(shape),
          .window_batch = contents_.inputs.window_batch(shape),
          .last_in_window = contents_.inputs.array(shape, StepArray::LastInWindow),
          .segments = contents_.inputs.array(shape, StepArray::Segments),
          .offload = experts_.get()};
}

void Worker::queue_input(const StepShape& shape) {
  if (shape.has_input_rows) {
    const size_t bytes = sizeof(float) * shape.tokens * contents_.layout.width(0);
    contents_.inputs.upload_input_rows(contents_.activations.slice(0, bytes), *stream_);
  }
  queue(contents_.input, pass(shape));
}

void Worker::queue(const Blocks& blocks, const Pass& pass) {
  for (const BlockPtr& block : blocks) queue(*block, pass);
}

void Worker::queue(const Block& block, const Pass& pass) {
  block.forward(pass);
  block.resume(pass);
}

void Worker::limit_queue_depth() {
  pace_->wait();
  pace_->mark();
}

void Worker::queue_results(const StepShape& shape) { queue_head(pass(shape), shape.top_logits); }

void Worker::queue_results(const StepShape& shape, int first, int count) {
  const ActivationLayout& layout = contents_.layout;
  const Pass chosen{.ops = ops_.get(),
                    .tokens = count,
                    .ids = contents_.inputs.array(shape, StepArray::OutputIds) + first,
                    .hidden = contents_.output_rows.as<float>(),
                    .layout = &layout};
  for (int array = 0; array < layout.arrays(); ++array) {
    ops_->gather({.in = contents_.activations.as<float>() + layout.start(array, shape.tokens),
                  .indices = contents_.inputs.array(shape, StepArray::OutputRows) + first,
                  .rows = count,
                  .columns = layout.width(array),
                  .out = chosen.hidden + layout.start(array, count)});
  }
  queue_head(chosen, shape.top_logits);
}

void Worker::queue_head(Pass pass, int top_logits) {
  pass.output = contents_.outputs.device.as<float>();
  queue(contents_.output_blocks, pass);

  const Mirrored results = results_buffer(pass.tokens, top_logits);
  if (top_logits != kAllLogits) {
    ops_->top_candidates(
        {pass.output, pass.tokens, output_width_, top_logits, results.device.as<Candidate>()});
  }
  stream_->copy(results.device, results.pinned);
}

Mirrored Worker::results_buffer(int rows, int top_logits) const {
  if (top_logits == kAllLogits) return contents_.outputs.slice(0, sizeof(float) * rows * output_width_);
  return contents_.candidates.slice(0, sizeof(Candidate) * rows * top_logits);
}

std::span<const std::byte> Worker::results(const StepShape& shape, int count) {
  stream_->synchronize();
  const Span pinned = results_buffer(count, shape.top_logits).pinned;
  return {pinned.data, pinned.size};
}

std::span<const std::byte> Worker::logits(int row) {
  const size_t bytes = sizeof(float) * output_width_;
  const Mirrored buffer = contents_.outputs.slice(row * bytes, bytes);
  stream_->copy(buffer.device, buffer.pinned);
  stream_->synchronize();
  return {buffer.pinned.data, bytes};
}

int Worker::trace_words(const StepShape& shape) const {
  return ceil_div(shape.tokens * contents_.layout.width(0), ChecksumOp::kRunWords);
}

void Worker::queue_trace(const StepShape& shape, int layer) {
  if (!is_traced()) return;
  auto* const words = contents_.trace.device.as<uint32_t>();
  ops_->checksum({.words = contents_.activations.as<uint32_t>(),
                  .count = shape.tokens * contents_.layout.width(0),
                  .serial = words,
                  .checksums = words + 1 + layer * trace_words(shape)});
}

std::vector<LayerTrace> Worker::trace() {
  if (!is_traced()) return {};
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
