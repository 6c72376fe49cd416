#include "cli/engine_flags.h"

#include <fmt/core.h>

#include <climits>

#include "cli/progress_bar.h"

namespace trivet {
namespace {

constexpr int kMaxMicroBatch = 1 << 14;
constexpr int kMaxThreads = 1024;

void add_cache_type(CLI::App& command, const std::string& names, TensorType& type, const std::string& help) {
  const auto set = [&type](const std::string& name) {
    type = name == "f16" ? TensorType::F16 : TensorType::Q8_0;
  };
  command.add_option_function<std::string>(names, set, help)
      ->transform(CLI::IsMember({"f16", "q8_0"}, CLI::ignore_case).description(""))
      ->type_name("f16|q8_0");
}

std::optional<int> parse_gpu_layers(const std::string& text) {
  if (text == "auto") return std::nullopt;
  if (text == "all") return INT_MAX;
  int layers = 0;
  if (!CLI::detail::lexical_cast(text, layers)) {
    throw CLI::ValidationError("-ngl", fmt::format("'{}' is not a number, 'all' or 'auto'", text));
  }
  return layers < 0 ? INT_MAX : layers;
}

/// A flag that scripts for llama.cpp may pass, and that must not be ignored.
void add_refused(CLI::App& command, const std::string& names, const std::string& reason) {
  const auto refuse = [flag = names.substr(0, names.find(',')), reason](const std::string& /*value*/) {
    throw CLI::ValidationError(flag, reason);
  };
  command.add_option_function<std::string>(names, refuse)->group("");
}

}  // namespace

void EngineFlags::add_to(CLI::App& command) {
  model_.add_to(command);
  const std::string one_device =
      "splitting a model over several GPUs is not supported; choose one with --device";
  command.add_option("--dev,--device", device_name_, "A name from `trivet devices` (default: the best GPU)")
      ->type_name("NAME")
      ->check([=](const std::string& name) { return name.find(',') == std::string::npos ? "" : one_device; });
  command
      .add_option_function<int>(
          "-c,--ctx-size", [this](int tokens) { options_.context = tokens; },
          "Tokens in the context; 0 for all that the model was trained on")
      ->check(CLI::Range(0, kMaxContext).description(""));
  command
      .add_option_function<int>(
          "--ub,--ubatch-size", [this](int tokens) { options_.micro_batch = tokens; },
          "The most tokens in one step (default: 512)")
      ->check(CLI::Range(1, kMaxMicroBatch).description(""));
  command
      .add_option_function<int>(
          "-t,--threads", [this](int threads) { options_.threads = std::max(threads, 0); },
          "CPU threads (default: one per core)")
      ->check(CLI::Range(-1, kMaxThreads).description(""));
  command
      .add_option_function<std::string>(
          "--ngl,--gpu-layers,--n-gpu-layers",
          [this](const std::string& text) { options_.gpu_layers = parse_gpu_layers(text); },
          "Layers on the GPU (default: as many as fit)")
      ->type_name("INT|all");
  command.add_flag("--no-cpu", options_.no_cpu, "Fail rather than place layers on the CPU");
  add_cache_type(command, "--ctk,--cache-type-k", options_.key_type,
                 "The format of cached keys (default: f16)");
  add_cache_type(command, "--ctv,--cache-type-v", options_.value_type,
                 "The format of cached values (default: f16)");
  command.add_option("--fa,--flash-attn")
      ->description("Accepted; flash attention is always on")
      ->expected(0, 1);

  for (const char* names :
       {"--sm,--split-mode", "--ts,--tensor-split", "--mg,--main-gpu", "--virtual-devices"}) {
    add_refused(command, names, one_device);
  }
  add_refused(command, "--n-cpu-moe", "models with a mixture of experts are not supported");
}

Model EngineFlags::open_model() {
  Model model(trivet::open_model(model_.resolve()));
  if (options_.context == 0)
    options_.context = std::min(model.hyperparameters().trained_context, kMaxContext);
  return model;
}

Device& EngineFlags::device() {
  if (!device_name_.empty()) return devices_.find(device_name_);
  // Starting a GPU runtime takes time, and can fail.
  return options_.gpu_layers == 0 ? cpu() : devices_.default_device();
}

std::unique_ptr<Engine> EngineFlags::load(const Model& model) {
  auto engine = std::make_unique<Engine>(model, device(), cpu(), options_, progress_bar());
  const StagePlan& last = engine->plan().stages.back();
  const int layers = model.hyperparameters().layers;
  log_info(fmt::format("[{}: {} of {} layers on {} ({}), context {}]", model.architecture(), last.part.layers,
                       layers, last.target.name, last.target.device->info().description, engine->context()));
  for (const std::string& note : engine->plan().notes) log_info("note: " + note);
  return engine;
}

}  // namespace trivet
