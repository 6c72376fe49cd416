#include "engine/stage.h"

#include <algorithm>
#include <climits>
#include <cstring>

namespace trivet {

Stage::Stage(const Model& model, const Capacity& capacity, const StagePlan& plan,
             const EngineOptions& options, const std::vector<std::string>& variants)
    : sizes_(model.hyperparameters()),
      capacity_(capacity),
      plan_(plan),
      weights_per_layer_(model.parameter_count() / sizes_.layers),
      work_between_waits_(options.work_between_waits),
      memory_(capacity, plan),
      contents_(model, capacity, plan.part, memory_),
      // A stage that only looks up embeddings has no work for a second thread.
      stream_(plan.target.device->create_stream(
          {.threads = plan.part.layers > 0 ? options.threads : 1, .variants = variants})),
      ops_(stream_->create_ops(contents_.limits, contents_.workspace)),
      pace_(stream_->create_event()) {}

void Stage::load(ThreadPool& threads, const std::function<void(uint64_t bytes)>& advance) {
  load_weights(plan_.target, memory_.weight_slots(), threads, advance);
  for (const Span& cache : memory_.caches()) stream_->zero(cache);
  contents_.inputs.clear(*stream_);
  wait();
}

// NOLINTNEXTLINE(readability-make-member-function-const): it changes this stage's memory.
void Stage::take_over(const Stage& previous, int tokens) {
  std::memcpy(contents_.handover.data, previous.contents_.handover.data, residual_bytes(tokens));
}

void Stage::run(const Step& step) {
  contents_.inputs.write(step, *stream_);
  if (!step.is_decode()) {
    queue_layers(step.shape, layers_between_waits(step));
    return;
  }
  std::unique_ptr<Recording>& recording = recordings_[step.shape];
  if (recording == nullptr) {
    recording = stream_->record([this, shape = step.shape] {
      queue_layers(shape, INT_MAX);
      if (plan_.part.outputs) queue_head(pass_over(contents_.residual, shape.tokens), shape.candidates);
    });
  }
  recording->replay();
}

Pass Stage::pass_over(const Span& residual, int tokens) const {
  return {ops_.get(), tokens, residual.as<float>(), contents_.activations};
}

uint64_t Stage::layer_work_per_token(int depth) const {
  return weights_per_layer_ + uint64_t{2} * depth * sizes_.query_width();
}

int Stage::layers_between_waits(const Step& step) const {
  const uint64_t work_per_layer = step.shape.tokens * layer_work_per_token(step.depth);
  return static_cast<int>(std::clamp<uint64_t>(work_between_waits_ / work_per_layer, 1, INT_MAX));
}

int Stage::most_tokens(int depth) const {
  // A layer cannot be interrupted, and small steps are slow, so one layer may take a few times the usual
  // work.
  const uint64_t tokens = 4 * work_between_waits_ / layer_work_per_token(depth);
  return static_cast<int>(std::clamp<uint64_t>(tokens, 1, capacity_.micro_batch));
}

void Stage::queue_layers(const StepShape& shape, int layers_between_waits) {
  const Pass pass = pass_over(contents_.residual, shape.tokens);
  const RaggedBatch batch = contents_.inputs.batch(shape);
  const auto used = [&](const Span& span) { return span.slice(0, residual_bytes(shape.tokens)); };

  contents_.inputs.upload(shape, *stream_);
  if (plan_.part.embeds) {
    embed(*ops_, contents_.embedding, contents_.inputs.ids(shape), shape.tokens, pass.residual);
  } else {
    stream_->copy(used(contents_.handover), used(contents_.residual));
  }
  for (int done = 0; const Layer& layer : contents_.layers) {
    layer.mixer->forward(pass, batch);
    // The model's last feed-forward block matters only to the rows that give logits, so the head runs it.
    if (++done == plan_.part.layers && plan_.part.outputs) return;
    layer.feed_forward->forward(pass);
    if (done % layers_between_waits == 0) {
      // Waiting for the mark before this one bounds the queue, yet never lets it run dry.
      pace_->wait();
      pace_->mark();
    }
  }
  stream_->copy(used(contents_.residual), used(contents_.handover));
}

void Stage::compute_results(const StepShape& shape, int first, int count) {
  const Pass pass = pass_over(contents_.output_rows, count);
  ops_->gather({.in = contents_.residual.as<float>(),
                .indices = contents_.inputs.output_rows(shape) + first,
                .rows = count,
                .columns = sizes_.width,
                .out = pass.residual});
  queue_head(pass, shape.candidates);
}

void Stage::queue_head(const Pass& pass, int candidates) {
  auto* const logits = contents_.logits.device.as<float>();
  contents_.layers.back().feed_forward->forward(pass);
  project(*ops_, {pass.residual, pass.tokens, contents_.head.norm}, {{&contents_.head.linear, logits}});

  Mirrored results = contents_.logits.slice(0, sizeof(float) * pass.tokens * sizes_.vocabulary);
  if (candidates != kAllLogits) {
    results = contents_.candidates.slice(0, sizeof(Candidate) * pass.tokens * candidates);
    ops_->top_candidates(
        {logits, pass.tokens, sizes_.vocabulary, candidates, results.device.as<Candidate>()});
  }
  stream_->copy(results.device, results.pinned);
}

int Stage::result_rows(const StepShape& shape) const {
  return shape.candidates == kAllLogits ? capacity_.logit_rows : capacity_.step_sequences();
}

std::span<const float> Stage::logits(int row) const {
  const auto size = static_cast<size_t>(sizes_.vocabulary);
  return {contents_.logits.pinned.as<float>() + row * size, size};
}

std::span<const Candidate> Stage::candidates(int row, int count) const {
  const auto size = static_cast<size_t>(count);
  return {contents_.candidates.pinned.as<Candidate>() + row * size, size};
}

}  // namespace trivet
