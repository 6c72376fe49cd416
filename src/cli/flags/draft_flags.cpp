#include "cli/flags/draft_flags.h"

#include <utility>

#include "base/fail.h"
#include "generation/speculation/lookup_drafter.h"

namespace trivet {
namespace {

constexpr int kMaxGuesses = 64;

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
      .add_option_function<std::vector<std::string>>("--spec-type", set_types,
                                                     "Guess the next tokens from the text so far")
      ->type_name("lookup|none")
      ->delimiter(',');
  model_.add_to(command, {.path = "--md,--model-draft,--spec-draft-model",
                          .path_help = "Guess the next tokens with this smaller model",
                          .repository = "--hfd,--hf-repo-draft,--spec-draft-hf",
                          .repository_help = "The same, from Hugging Face"});
  command.add_option("--devd,--device-draft,--spec-draft-device", device_,
                     "The draft model's device (default: the main model's first)");
  command
      .add_option("--draft-max,--spec-draft-n-max", most_guesses_, "The most guesses a step (default: 16)")
      ->check(CLI::Range(0, kMaxGuesses).description(""));
  command
      .add_option(
          "--draft-p-min,--spec-draft-p-min", least_probability_,
          fmt::format("The draft model's least probability for a guess (default: {})", least_probability_))
      ->check(CLI::Range(0.0, 1.0).description(""));
}

std::unique_ptr<Speculator> DraftFlags::load(const Model& main, EngineFlags& flags,
                                             Hardware& hardware) const {
  if (!is_given()) return nullptr;
  flags.options().guesses = most_guesses_;
  auto speculator = std::make_unique<Speculator>();
  if (looks_up_) speculator->add(std::make_unique<LookupDrafter>());
  if (model_.is_given()) {
    std::unique_ptr<Engine> engine = load_model(main, flags, hardware);
    hardware.neighbours = engine->plan().stages;
    speculator->add(std::make_unique<ModelDrafter>(std::move(engine), least_probability_));
  }
  return speculator;
}

std::unique_ptr<Engine> DraftFlags::load_model(const Model& main, EngineFlags& flags,
                                               const Hardware& hardware) const try {
  const Model model(open_model(model_.resolve()));
  check_shared_vocabulary(model.file().metadata, main.file().metadata);
  const EngineOptions& mains = flags.options();
  EngineOptions options{.micro_batch = mains.micro_batch,
                        .no_cpu = mains.no_cpu,
                        .threads = mains.threads,
                        .guesses = most_guesses_};
  if (mains.context) options.context = std::min(*mains.context, model.hyperparameters().trained_context);
  Device& device = device_.empty() ? *hardware.devices.front() : flags.device(device_);
  return load_aloud(model, {{&device}, hardware.cpu}, options, "draft, ");
} catch (const Error& error) {
  fail("the draft model: {}", error.what());
}

}  // namespace trivet
