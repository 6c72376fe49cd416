#include "cli/flags/draft_flags.h"

#include <algorithm>
#include <array>
#include <climits>
#include <utility>

#include "base/fail.h"
#include "base/log.h"
#include "cli/flags/single_dash.h"
#include "device/buffer.h"
#include "engine/plan/fit.h"
#include "generation/speculation/head_drafter.h"
#include "generation/speculation/lookup_drafter.h"
#include "models/import/mtp_block.h"
#include "models/import/open_model.h"
#include "serving/draft_head_file.h"

namespace trivet {
namespace {

/// The default where the flags ask for drafts.
constexpr int kAskedDraftTokens = 16;

void add_draft_engine_flags(CLI::App& command, EngineOptions& options) {
  const std::array added{
      command.add_option_function<std::string>(
          "--ngld,--gpu-layers-draft,--n-gpu-layers-draft,--spec-draft-ngl",
          [&options](const std::string& text) { options.gpu_layers = parse_gpu_layers("-ngld", text); }),
      add_cache_type(command, "--ctkd,--cache-type-k-draft,--spec-draft-type-k", options.key_type, ""),
      add_cache_type(command, "--ctvd,--cache-type-v-draft,--spec-draft-type-v", options.value_type, ""),
      command
          .add_option_function<int>("--td,--threads-draft,--spec-draft-threads",
                                    [&options](int threads) { options.threads = std::max(threads, 0); })
          ->check(CLI::Range(-1, kMaxThreads)),
      command
          .add_option_function<int>("--ncmoed,--n-cpu-moe-draft,--spec-draft-n-cpu-moe,--spec-draft-ncmoe",
                                    [&options](int layers) { options.host_expert_layers = layers; })
          ->check(CLI::Range(0, INT_MAX)),
      command.add_flag_callback("--cmoed,--cpu-moe-draft,--spec-draft-cpu-moe",
                                [&options] { options.host_expert_layers = INT_MAX; })};
  for (CLI::Option* option : added) option->group(kNotInHelp);
}

}  // namespace

void DraftFlags::add_to(CLI::App& command) {
  const auto set_types = [this](const std::vector<std::string>& types) {
    names_types_ = true;
    for (const std::string& type : types) {
      // llama.cpp has several kinds of lookup, and a name for a draft model, which -md implies here.
      if (type == "lookup" || type.starts_with("ngram-")) {
        looks_up_ = true;
      } else if (type == "mtp" || type == "draft-mtp") {
        uses_head_ = true;
      } else if (type != "none" && type != "draft-simple") {
        throw CLI::ValidationError("--spec-type", fmt::format("'{}' is not 'lookup', 'mtp' or 'none'", type));
      }
    }
  };
  command
      .add_option_function<std::vector<std::string>>(
          "--spec-type", set_types,
          "Where draft tokens come from (default: both, if that cannot change a reply)")
      ->type_name("lookup,mtp|none")
      ->delimiter(',')
      ->allow_extra_args(false);
  model_.add_to(command, {.path = "--md,--model-draft,--spec-draft-model",
                          .path_help = "Speculative decoding: draft tokens with this smaller model",
                          .repository = "--hfd,--hf-repo-draft,--spec-draft-hf",
                          .repository_help = "The same, from Hugging Face"});
  command.add_option("--devd,--device-draft,--spec-draft-device", device_,
                     "The draft model's device (default: the main model's first)");
  command
      .add_option("--draft-max,--spec-draft-n-max", max_draft_tokens_,
                  "The most draft tokens in a step (default: 7, or 16 with --spec-type or -md)")
      ->check(CLI::Range(0, kMaxDraftTokens).description(""));
  command
      .add_option("--draft-p-min,--spec-draft-p-min", min_probability_,
                  fmt::format("Stop drafting below this probability (default: {}, or {} for MTP)",
                              ModelDrafter::kDefaultMinProbability, HeadDrafter::kDefaultMinProbability))
      ->check(CLI::Range(0.0, 1.0).description(""));
  add_draft_engine_flags(command, own_);
}

int DraftFlags::max_draft_tokens() const {
  if (is_default()) return max_draft_tokens_.value_or(kDefaultDraftTokens);
  return looks_up_ || uses_head_ || model_.is_given() ? max_draft_tokens_.value_or(kAskedDraftTokens) : 0;
}

void DraftFlags::apply_to(EngineOptions& options) const {
  options.max_draft_tokens = max_draft_tokens();
  options.drafts_are_optional = is_default();
  options.loads_draft_head = options.max_draft_tokens > 0 && (uses_head_ || is_default());
}

std::unique_ptr<Speculator> DraftFlags::speculator() const {
  auto speculator = std::make_unique<Speculator>();
  if (looks_up_ || is_default()) speculator->add(std::make_unique<LookupDrafter>());
  speculator->add(
      std::make_unique<HeadDrafter>(min_probability_.value_or(HeadDrafter::kDefaultMinProbability)));
  return speculator;
}

std::optional<Model> DraftFlags::open(Model& main, EngineOptions& options, const Opener& open_file) const
    try {
  if (main.pooling() && model_.is_given())
    throw CLI::ValidationError("a draft model is for a model that generates text");
  if (main.pooling()) return std::nullopt;
  apply_to(options);
  std::optional<Model> draft;
  if (model_.is_given()) {
    ModelFile file = open_file(model_);
    if (holds_only_mtp_block(file)) {
      main.read_draft_head(file);
      options.loads_draft_head = true;
    } else {
      check_shared_vocabulary(draft.emplace(std::move(file)).file().metadata, main.file().metadata);
    }
  }
  if (options.loads_draft_head) find_draft_head(main);
  return draft;
} catch (const Error& error) {
  fail("the draft model: {}", error.what());
}

EngineOptions DraftFlags::options_for(const Model& draft, const EngineOptions& main_options) const {
  EngineOptions options = own_;
  options.micro_batch = main_options.micro_batch;
  options.no_cpu = main_options.no_cpu;
  if (options.threads == 0) options.threads = main_options.threads;
  options.max_draft_tokens = max_draft_tokens();
  options.is_draft_model = true;
  // The draft model can work from the end of a longer text, so spare memory is left to the main model.
  options.max_context = kUsualContext;
  options.caches_prompts = false;
  if (main_options.context)
    options.context = std::min(*main_options.context, draft.hyperparameters().trained_context);
  return options;
}

PlansWithDraft DraftFlags::plan_both(const Model& main, const Model& draft, EngineFlags& flags,
                                     const std::vector<DeviceBudget>& devices) const {
  const DeviceBudget device = device_.empty() ? devices.front() : budget_of(flags.device(device_));
  return fit_with_draft({main, flags.options(), devices},
                        {draft, options_for(draft, flags.options()), {device}}, budget_of(flags.cpu()));
}

PlansWithDraft DraftFlags::plan(Model& main, EngineFlags& flags, const std::vector<DeviceBudget>& devices,
                                const Opener& open_file) const {
  if (const std::optional<Model> draft = open(main, flags.options(), open_file))
    return plan_both(main, *draft, flags, devices);
  return {fit(main, flags.options(), devices, budget_of(flags.cpu())), std::nullopt};
}

std::unique_ptr<Speculator> DraftFlags::load(Model& main, EngineFlags& flags, Hardware& hardware) const {
  const std::optional<Model> draft =
      open(main, flags.options(), [](const ModelFlags& model) { return open_model(model.resolve()); });
  std::unique_ptr<Speculator> drafters = speculator();
  if (!draft) return drafters;
  if (std::unique_ptr<Engine> engine = load_model(main, *draft, flags, hardware)) {
    hardware.other_engines = {engine->plan()};
    drafters->add(std::make_unique<ModelDrafter>(
        std::move(engine), min_probability_.value_or(ModelDrafter::kDefaultMinProbability)));
  } else {
    log_info(fmt::format("note: {}", kDraftLeftOut));
    if (!looks_up_ && !uses_head_) flags.options().max_draft_tokens = 0;
  }
  return drafters;
}

std::unique_ptr<Engine> DraftFlags::load_model(const Model& main, const Model& draft, EngineFlags& flags,
                                               const Hardware& hardware) const {
  if (!plan_both(main, draft, flags, hardware.budgets(main)).draft) return nullptr;
  Device& device = device_.empty() ? *hardware.devices.front() : flags.device(device_);
  try {
    return load_with_progress(draft, {{&device}, hardware.cpu}, options_for(draft, flags.options()),
                              "draft, ");
  } catch (const OutOfMemory&) {
    return nullptr;
  } catch (const std::bad_alloc&) {
    return nullptr;
  } catch (const Error& error) {
    fail("the draft model: {}", error.what());
  }
}

}  // namespace trivet
