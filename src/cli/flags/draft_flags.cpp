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
#include "generation/speculation/lookup_drafter.h"
#include "models/import/open_model.h"

namespace trivet {
namespace {

constexpr int kMaxDraftTokens = 64;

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
    for (const std::string& type : types) {
      // llama.cpp has several kinds of lookup, and a name for a draft model, which -md implies here.
      if (type == "lookup" || type.starts_with("ngram-")) {
        looks_up_ = true;
      } else if (type != "none" && type != "draft-simple") {
        throw CLI::ValidationError("--spec-type", fmt::format("'{}' is not 'lookup' or 'none'", type));
      }
    }
  };
  command
      .add_option_function<std::vector<std::string>>(
          "--spec-type", set_types, "Speculative decoding: draft tokens by lookup in the text so far")
      ->type_name("lookup|none")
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
                  "The most draft tokens in a step (default: 16)")
      ->check(CLI::Range(0, kMaxDraftTokens).description(""));
  command
      .add_option("--draft-p-min,--spec-draft-p-min", min_probability_,
                  fmt::format("Stop drafting below this probability (default: {})", min_probability_))
      ->check(CLI::Range(0.0, 1.0).description(""));
  add_draft_engine_flags(command, own_);
}

Model DraftFlags::open(const Model& main, const Opener& open_file) const try {
  Model model(open_file(model_));
  check_shared_vocabulary(model.file().metadata, main.file().metadata);
  return model;
} catch (const Error& error) {
  fail("the draft model: {}", error.what());
}

EngineOptions DraftFlags::options_for(const Model& draft, const EngineOptions& main_options) const {
  EngineOptions options = own_;
  options.micro_batch = main_options.micro_batch;
  options.no_cpu = main_options.no_cpu;
  if (options.threads == 0) options.threads = main_options.threads;
  options.max_draft_tokens = max_draft_tokens_;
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

PlansWithDraft DraftFlags::plan(const Model& main, EngineFlags& flags,
                                const std::vector<DeviceBudget>& devices, const Opener& open_file) const {
  if (is_given()) flags.options().max_draft_tokens = max_draft_tokens_;
  if (model_.is_given()) return plan_both(main, open(main, open_file), flags, devices);
  return {fit(main, flags.options(), devices, budget_of(flags.cpu())), std::nullopt};
}

std::unique_ptr<Speculator> DraftFlags::load(const Model& main, EngineFlags& flags,
                                             Hardware& hardware) const {
  if (!is_given()) return nullptr;
  flags.options().max_draft_tokens = max_draft_tokens_;
  auto speculator = std::make_unique<Speculator>();
  if (looks_up_) speculator->add(std::make_unique<LookupDrafter>());
  if (!model_.is_given()) return speculator;
  if (std::unique_ptr<Engine> engine = load_model(main, flags, hardware)) {
    hardware.other_engines = {engine->plan()};
    speculator->add(std::make_unique<ModelDrafter>(std::move(engine), min_probability_));
  } else {
    log_info(fmt::format("note: {}", kDraftLeftOut));
    if (!looks_up_) flags.options().max_draft_tokens = 0;
  }
  return speculator;
}

std::unique_ptr<Engine> DraftFlags::load_model(const Model& main, EngineFlags& flags,
                                               const Hardware& hardware) const {
  const Model draft = open(main, [](const ModelFlags& model) { return open_model(model.resolve()); });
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
