#include "serving/embedding/engine_options.h"

#include <algorithm>

#include "files/vocabulary/keys.h"

namespace trivet {
namespace {

/// Qwen3's embedders are trained for 32,768 tokens, whose cache would take several gigabytes.
constexpr int kMaxDefaultText = 8192;
constexpr int kUsualStepTokens = 1024;
/// Each text of a step takes a page of the cache. An encoder's layers share their pages, and a decoder's do
/// not.
constexpr int kEncoderStepTexts = 128;
constexpr int kDecoderStepTexts = 32;

int text_limit(const Model& model, const EngineOptions& options) {
  const auto published = model.file().metadata.get_or<int64_t>(tokenizer_keys::kMaxLength, kMaxDefaultText);
  const auto usual = static_cast<int>(std::clamp<int64_t>(published, 1, kMaxDefaultText));
  return std::min(options.context.value_or(usual), model.hyperparameters().trained_context);
}

}  // namespace

EngineOptions with_pooling_options(const Model& model, EngineOptions options) {
  const std::optional<Pooling>& pooling = model.pooling();
  if (!pooling || options.output == Output::Embedding) return options;
  int limit = text_limit(model, options);
  int step = options.micro_batch.value_or(kUsualStepTokens);
  if (pooling->is_bidirectional) {
    limit = std::min(limit, kMaxMicroBatch);
    step = std::max(step, limit);
  }
  options.output = Output::Embedding;
  options.longest_sequence = limit;
  options.micro_batch = step;
  options.context = std::max(limit, step);
  options.sequences = pooling->is_bidirectional ? kEncoderStepTexts : kDecoderStepTexts;
  // A token's bits depend on the shape of its step.
  if (options.deterministic) options.sequences = 1;
  options.many_logits = true;
  // A server's options for its chat models must not change stored vectors, nor take memory for nothing.
  options.key_type = options.value_type = TensorType::F16;
  options.caches_prompts = options.exports_cache = options.loads_draft_head = false;
  options.max_draft_tokens = 0;
  return options;
}

}  // namespace trivet
