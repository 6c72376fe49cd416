#include "cli/flags/engine_flags.h"

#include <fmt/format.h>

#include <climits>
#include <cmath>

#include "base/comma_list.h"
#include "base/fail.h"
#include "base/log_sink.h"
#include "base/os/memory_lock.h"
#include "cli/flags/image_flags.h"
#include "cli/flags/single_dash.h"
#include "cli/reports/plan_report.h"
#include "cli/terminal/progress_bar.h"
#include "engine/ranks/follower.h"
#include "files/vocabulary/keys.h"
#include "models/import/open_model.h"

namespace trivet {
namespace {

bool has_verbose_flag = false;

std::string describe_placement(const Model& model, const Plan& plan) {
  const int layers = model.hyperparameters().layers;
  std::vector<const StagePlan*> named;
  for (const StagePlan& stage : plan.stages) {
    if (stage.part.layers > 0) named.push_back(&stage);
  }
  // With one GPU, the layers left on the CPU are implied by its count.
  if (named.size() == 2 && named[0]->budget.is_cpu && !named[1]->budget.is_cpu) named.erase(named.begin());
  if (const Device* device = named[0]->budget.device; named.size() == 1 && device != nullptr) {
    return fmt::format("{} of {} layers on {} ({})", named[0]->part.layers, layers, device->info().name,
                       device->info().description);
  }
  std::string text;
  for (const StagePlan* stage : named) {
    add_to_list(text, fmt::format("{} on {}", describe_layers(stage->part), stage->budget.name));
  }
  return text;
}

}  // namespace

bool is_verbose() { return has_verbose_flag; }

CLI::Option* add_cache_type(CLI::App& command, const std::string& names, TensorType& type,
                            const std::string& help) {
  const auto set = [&type](const std::string& name) {
    type = name == "q4_0" ? TensorType::Q4_0 : TensorType::Q8_0;
    if (name == "f16") type = TensorType::F16;
  };
  return command.add_option_function<std::string>(names, set, help)
      ->transform(CLI::IsMember({"f16", "q8_0", "q4_0"}, CLI::ignore_case).description(""))
      ->type_name("f16|q8_0|q4_0");
}

std::optional<int> parse_gpu_layers(const char* flag, const std::string& text) {
  if (text == "auto") return std::nullopt;
  if (text == "all") return INT_MAX;
  int layers = 0;
  if (!CLI::detail::lexical_cast(text, layers)) {
    throw CLI::ValidationError(flag, fmt::format("'{}' is not a number, 'all' or 'auto'", text));
  }
  // In llama.cpp, -1 is "auto" and -2 is "all".
  if (layers == -1) return std::nullopt;
  return layers < 0 ? INT_MAX : layers;
}

void EngineFlags::add_to(CLI::App& command) {
  model_.add_to(command);
  devices_.add_to(command, options_);
  devices_.add_split_flags(command, options_);
  command
      .add_option_function<int>(
          "-c,--ctx-size", [this](int tokens) { options_.context = tokens; },
          "Tokens in the context; 0 for all that the model was trained on")
      ->check(CLI::Range(0, kMaxContext).description(""));
  command
      .add_option_function<int>(
          "--ub,--ubatch-size", [this](int tokens) { options_.micro_batch = tokens; },
          "The most tokens in one step (default: 512; up to 4096 with experts in host memory)")
      ->check(CLI::Range(1, kMaxMicroBatch).description(""));
  command
      .add_option_function<int>(
          "-t,--threads", [this](int threads) { options_.threads = std::max(threads, 0); },
          "CPU threads (default: one per core)")
      ->check(CLI::Range(-1, kMaxThreads).description(""));
  command
      .add_option_function<std::string>(
          "--ngl,--gpu-layers,--n-gpu-layers",
          [this](const std::string& text) { options_.gpu_layers = parse_gpu_layers("-ngl", text); },
          "Layers on the GPU (default: as many as fit)")
      ->type_name("INT|all");
  command.add_flag("--no-cpu", options_.no_cpu, "Fail rather than place layers on the CPU");
  add_cache_type(command, "--ctk,--cache-type-k", options_.key_type,
                 "The format of cached keys (default: f16)");
  add_cache_type(command, "--ctv,--cache-type-v", options_.value_type,
                 "The format of cached values (default: f16)");
  command
      .add_option_function<int>(
          "--ncmoe,--n-cpu-moe", [this](int layers) { options_.host_expert_layers = layers; },
          "Layers whose experts stay in host memory (default: none if the model fits)")
      ->check(CLI::Range(0, INT_MAX).description(""));
  command.add_flag_callback(
      "--cmoe,--cpu-moe", [this] { options_.host_expert_layers = INT_MAX; },
      "Keep all experts in host memory");
  command
      .add_option_function<int>(
          "--ncffn,--n-cpu-ffn", [this](int layers) { options_.host_feed_forward_layers = layers; },
          "Layers whose dense feed-forward weights stay in host memory (default: none if the model fits)")
      ->check(CLI::Range(0, INT_MAX).description(""));
  command
      .add_option_function<double>(
          "--moe-cache-mib",
          [this](double mib) {
            // NaN passes a range check.
            if (std::isnan(mib)) throw CLI::ValidationError("--moe-cache-mib", "'nan' is not a number");
            options_.expert_cache_bytes = static_cast<uint64_t>(std::ldexp(mib, 20));
          },
          "GPU memory that caches experts in host memory (default: what is to spare)")
      ->check(CLI::Range(0.0, double{INT_MAX}).description(""));
  command
      .add_option_function<double>(
          "--moe-bus-share", [this](double share) { options_.expert_bus_share = share; },
          "The fraction of uncached experts that the GPU computes (default: measured)")
      ->check(CLI::Range(0.0, 1.0).description(""));
  command.add_flag_callback(
      "--no-mhc-fusion", [this] { model_options_.fuses_hyper_connections = false; },
      "Do not fuse the hyper-connection ops");
  command.add_flag("-v,--verbose", has_verbose_flag, "Say more on standard error");
  add_rare_flags(command);
  command.parse_complete_callback([this] {
    settle_batch_flags();
    join_ranks();
  });
}

void EngineFlags::add_tower_flags_to(CLI::App& command) {
  tower_.is_wanted = true;
  add_tower_flags(command, tower_, options_);
}

void EngineFlags::add_rare_flags(CLI::App& command) {
  command.add_option("-b,--batch-size", batch_)->check(CLI::Range(1, INT_MAX))->group(kNotInHelp);
  command.add_option("--tb,--threads-batch", prompt_threads_)
      ->check(CLI::Range(-1, kMaxThreads))
      ->group(kNotInHelp);
  command.add_flag("--mlock", locks_memory_)->group(kNotInHelp);
  command.add_flag_callback("--log-disable", [] { redirect_log([](std::string_view /*line*/) {}); })
      ->group(kNotInHelp);
}

void EngineFlags::settle_batch_flags() {
  // llama.cpp splits a prompt into batches, and those into micro-batches, so the only effect of -b is to cap
  // -ub.
  if (batch_ < options_.micro_batch.value_or(kDefaultMicroBatch)) options_.micro_batch = batch_;
  options_.max_default_micro_batch = std::min(options_.max_default_micro_batch, batch_);
  if (prompt_threads_ > 0 && prompt_threads_ != options_.threads) {
    if (options_.threads == 0) options_.threads = prompt_threads_;
    log_info(fmt::format("note: -t and -tb are one setting, so prompts and replies both get {} threads",
                         options_.threads));
  }
}

std::unique_ptr<Engine> EngineFlags::load(const Model& model, const Hardware& hardware) const {
  std::unique_ptr<Engine> engine = load_with_progress(model, hardware, options_);
  lock_memory_if_asked();
  return engine;
}

void EngineFlags::lock_memory_if_asked() const {
  if (locks_memory_) lock_memory();
}

void EngineFlags::join_ranks() {
  communicator_ = join_communicator();
  if (communicator_ == nullptr) return;
  if (communicator_->rank() == 0) {
    leader_.emplace(*communicator_);
    return;
  }
  // Only the first rank runs the vision tower.
  tower_.is_wanted = false;
  try {
    follow(*communicator_, open_model(), devices_.for_rank(communicator_->local_rank()), cpu(), options_);
  } catch (const Error& error) {
    fail("rank {} on {}: {}", communicator_->rank(), communicator_->machine(), error.what());
  }
  throw CLI::Success();
}

Model EngineFlags::open_model(const std::optional<std::string>& chat_template) {
  const bool fetches_tower = tower_.is_wanted && tower_.path.empty();
  ModelFile file = trivet::open_model(model_.resolve(fetches_tower ? WithTower::Yes : WithTower::No));
  if (chat_template) {
    file.metadata.set(tokenizer_keys::kChatTemplate, *chat_template);
    file.metadata.erase(tokenizer_keys::kToolTemplate);
  }
  Model model = open_model(std::move(file));
  attach_tower(model, tower_);
  return model;
}

Model EngineFlags::open_model(ModelFile file) {
  Model model(std::move(file), model_options_);
  if (options_.context == 0)
    options_.context = std::min(model.hyperparameters().trained_context, kMaxContext);
  return model;
}

Hardware EngineFlags::hardware() {
  if (!leader_) return {devices_.for_model(options_), &cpu()};
  if (options_.split == SplitMode::AsNeeded) options_.split = SplitMode::Layer;
  return {{&devices_.for_rank(communicator_->local_rank())}, &cpu(), &*leader_};
}

void log_placement(const Model& model, const Engine& engine, std::string_view role) {
  log_info(fmt::format("[{}{}: {}, context {}]", role, model.architecture(),
                       describe_placement(model, engine.plan()), engine.context()));
  for (const std::string& note : engine.plan().notes) log_info("note: " + note);
  if (!is_verbose()) return;
  for (const StagePlan& stage : engine.plan().stages) {
    log_info(fmt::format("[{}{}: weights {}, cache {}, scratch {}]", role, stage.budget.name,
                         format_bytes(stage.use.weights), format_bytes(stage.use.kv_cache),
                         format_bytes(stage.use.scratch)));
  }
}

std::unique_ptr<Engine> load_with_progress(const Model& model, const Hardware& hardware,
                                           const EngineOptions& options, std::string_view role) {
  auto engine = std::make_unique<Engine>(model, hardware, options, progress_bar());
  log_placement(model, *engine, role);
  return engine;
}

}  // namespace trivet
