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
      commits_drafts_(capacity.commits_drafts),
      plan_(plan),
      stream_options_(options),
      memory_(capacity, plan),
      contents_(model, capacity, plan.part, memory_),
      stream_(device().create_stream(options)),
      ops_(stream_->create_ops(contents_.limits, contents_.workspace)),
      pace_(stream_->create_event()),
      cache_(memory_.cache_arrays(), *stream_) {
  if (contents_.tower) tower_.emplace(*contents_.tower, *stream_);
  if (contents_.endpoint)
    endpoint_.emplace(device(), *stream_, *ops_, *contents_.endpoint, capacity.link_checksums);
  if (!contents_.experts.layers.empty())
    experts_ = std::make_unique<ExpertRunner>(device(), *stream_, *ops_, contents_.experts, expert_host);
  // With a cache of experts, a token's bits depend on the tokens before it.
  const auto uses = [&](OpFamily family) { return model.needs().op_families.contains(family); };
  if (experts_ == nullptr)
    exact_tokens_ =
        ops_->exact_tokens(uses(OpFamily::HyperConnections) || uses(OpFamily::CompressedAttention));
}

void Worker::load(ThreadPool& threads, const OnLoaded& on_loaded) {
  FastHash weights{};
  load_weights(plan_.budget, memory_.weight_slots(), threads, on_loaded, exports_cache_ ? &weights : nullptr);
  if (exports_cache_) cache_identity_ = worker_identity(plan_, stream_options_, weights);
  if (tower_) cache_identity_ += tower_->load();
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
  if (step.shape.kind == StepKind::Commit) return;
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
          .grid_positions = contents_.inputs.grid_positions(shape),
          .is_tentative = commits_drafts_ && shape.kind == StepKind::Verify,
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

void Worker::queue_commit(const StepShape& shape) {
  for (const StateCommit& commit : memory_.commits()) commit(*ops_, contents_.inputs.batch(shape));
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
  queue_download(pass.tokens, top_logits);
}

void Worker::queue_follow(const StepShape& shape, bool is_decode) {
  if (contents_.draft_head == nullptr) return;
  Pass all = pass(shape);
  if (!is_decode) {
    // The outputs still take the tail on their own rows, and so have the bits that they have without drafts.
    const size_t bytes = sizeof(float) * contents_.layout.values(shape.tokens);
    stream_->copy(contents_.activations.slice(0, bytes), contents_.draft_rows.slice(0, bytes));
    all.hidden = contents_.draft_rows.as<float>();
    for (size_t i = 0; i < contents_.tail_blocks; ++i) queue(*contents_.output_blocks[i], all);
  }
  contents_.draft_head->follow(all);
}

void Worker::queue_guess(const StepShape& shape) {
  Pass guess = pass(shape);
  guess.output = contents_.outputs.device.as<float>();
  contents_.draft_head->guess(guess, shape.kind == StepKind::FirstGuess);
  queue_download(shape.tokens, shape.top_logits);
}

void Worker::queue_download(int rows, int top_logits) {
  const Mirrored results = results_buffer(rows, top_logits);
  if (top_logits != kAllLogits) {
    ops_->top_candidates({contents_.outputs.device.as<float>(), rows, output_width_, top_logits,
                          results.device.as<Candidate>()});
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
