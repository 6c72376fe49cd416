#include "serving/pool/pooled_model.h"

#include <algorithm>
#include <utility>

#include "device/buffer.h"
#include "engine/plan/fit.h"
#include "models/import/open_model.h"
#include "serving/draft_head_file.h"
#include "serving/embedding/engine_options.h"
#include "serving/pool/memory_sharing.h"

namespace trivet {
namespace {

EngineOptions with_context_for(const Model& model, EngineOptions options) {
  const int trained = std::min(model.hyperparameters().trained_context, kMaxContext);
  if (options.context)
    options.context = *options.context == 0 ? trained : std::min(*options.context, trained);
  // A default context would otherwise take all memory, and leave none for the next model.
  options.max_context = std::min(options.max_context, kAgentContext);
  return with_pooling_options(model, options);
}

uint64_t bytes_held_by(PromptCache* cache) { return cache != nullptr ? cache->stats().memory_bytes : 0; }

}  // namespace

PooledModel::PooledModel(LocalModel file, const LoadSettings& settings)
    : file_(std::move(file)),
      settings_(settings),
      model_(open_model(file_.path), settings.model),
      tokenizer_(model_.file().metadata),
      serving_(settings.serving(model_.file().metadata)),
      options_(with_context_for(model_, settings.engine)) {
  attach_tower(model_, settings.tower);
  ChatTemplate::of(model_.file().metadata);  // Throws if it cannot be parsed.
  if (options_.loads_draft_head) find_draft_head(model_);
  // Of a pool's models, some have a draft head and some have none.
  if (!model_.draft_head_obstacle().empty()) options_.loads_draft_head = false;
  if (settings.speculator) speculator_ = settings.speculator();
  serving_.name = file_.name;
  serving_.speculator = speculator_.get();
}

Hardware PooledModel::hardware_beside(std::vector<Plan> loaded) const {
  Hardware hardware = settings_.hardware;
  hardware.other_engines = std::move(loaded);
  return hardware;
}

size_t PooledModel::models_in_the_way(std::vector<Plan> loaded) const {
  return engines_in_the_way(model_, hardware_beside(std::move(loaded)), options_,
                            bytes_held_by(serving_.prompt_cache));
}

bool PooledModel::start_engine(const Hardware& hardware, const Progress& progress) {
  if (hardware.other_engines.empty()) {
    engine_.emplace(model_, hardware, options_, progress);
    return true;
  }
  try {
    const Plan expected = fit(model_, options_, hardware.budgets(model_), hardware.host());
    if (!is_as_good(engine_.emplace(model_, hardware, options_, progress).plan(), expected)) engine_.reset();
    return engine_.has_value();
  } catch (const OutOfMemory&) {
    return false;
  }
}

ServedModel* PooledModel::load(std::vector<Plan> loaded, const Progress& progress) {
  const Hardware hardware = with_emptiest_device_first(model_, hardware_beside(std::move(loaded)), options_);
  if (const uint64_t lacking =
          host_bytes_in_the_way(model_, hardware, options_, bytes_held_by(serving_.prompt_cache)))
    serving_.prompt_cache->release_memory(lacking);
  if (!start_engine(hardware, progress)) return nullptr;
  Engine& engine = engine_.value();
  if (settings_.on_loaded) settings_.on_loaded(file_, model_, engine);
  if (model_.pooling())
    serving_.embedder = &embedder_.emplace(engine, model_, tokenizer_, serving_.max_waiting);
  return &served_.emplace(engine, tokenizer_, model_.file().metadata, serving_);
}

}  // namespace trivet
