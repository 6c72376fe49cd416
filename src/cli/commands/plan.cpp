#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <nlohmann/json.hpp>
#include <optional>
#include <utility>

#include "base/fail.h"
#include "base/os/terminal.h"
#include "cli/commands/commands.h"
#include "cli/flags/draft_flags.h"
#include "cli/flags/engine_flags.h"
#include "cli/flags/size_flag.h"
#include "cli/reports/plan_report.h"
#include "cli/reports/quant_table.h"
#include "cli/terminal/safe_text.h"
#include "device/buffer.h"
#include "engine/experts/speed_estimate.h"
#include "kernels/layout.h"
#include "models/import/open_model.h"
#include "serving/embedding/engine_options.h"
#include "serving/fetch_model.h"
#include "serving/library/remote_models.h"
#include "tools/host_bandwidth.h"

namespace trivet {
namespace {

struct PlanFlags {
  EngineFlags engine;
  DraftFlags draft;
  std::optional<uint64_t> vram;
  double gigabytes_per_second = 0;
  bool json = false;
};

struct PlannedModel {
  Model model;
  PlansWithDraft plans;
  std::optional<double> decode_estimate;
};

/// The headers of what `flags` name, if that is on the hub. Null for a local model, and if the hub cannot be
/// asked, so that the cache serves.
std::unique_ptr<RemoteModels> read_remote(const ModelFlags& flags, RemoteModels::Options options) {
  const std::optional<hub::Request> request = flags.hub_request();
  const hub::Settings settings = request ? hub::Settings::from_environment() : hub::Settings();
  if (!request || !settings.offline_by.empty()) return nullptr;
  std::optional<hub::Repository> repository;
  try {
    repository.emplace(settings, request->repository, request->revision);
  } catch (const Error&) {
    if (!is_in_cache(*request)) throw;
    return nullptr;
  }
  if (is_terminal(stderr)) log_info(fmt::format("reading the headers of {}", request->text()));
  return std::make_unique<RemoteModels>(*std::move(repository), *request, options);
}

class PlanCommand {
 public:
  explicit PlanCommand(PlanFlags& flags) : flags_(flags) {
    if (!flags.vram) hardware_ = flags.engine.hardware();
  }

  void run() {
    // MPI ranks compare their weights with the first rank's.
    if (hardware_.leader == nullptr)
      remote_ = read_remote(flags_.engine.model(), {.with_tokenizer = flags_.draft.has_model()});
    if (remote_ && remote_->entries().size() > 1) return compare_quants();
    const PlannedModel planned =
        plan(remote_ ? open_remote(remote_->entries().front()) : flags_.engine.open_model());
    if (flags_.json) return print_json(to_json(planned));
    print_plan_table(planned.model, planned.plans, planned.decode_estimate);
  }

 private:
  static nlohmann::ordered_json to_json(const PlannedModel& planned) {
    return model_plan_json(planned.model, planned.plans, planned.decode_estimate);
  }

  static void print_json(const nlohmann::ordered_json& json) {
    fmt::print("{}\n", json.dump(2, ' ', false, nlohmann::ordered_json::error_handler_t::replace));
  }

  Model open_remote(const RemoteModels::Entry& entry) {
    Model model = flags_.engine.open_model(remote_->open(entry));
    attach_tower(model, flags_.engine.tower(), [&] { return remote_->open_tower(entry); });
    return model;
  }

  PlannedModel plan(Model model) {
    EngineFlags& engine = flags_.engine;
    engine.options() = with_pooling_options(model, engine.options());
    const std::vector<DeviceBudget> devices =
        flags_.vram ? std::vector{stated_budget(*flags_.vram, gpu_layout_)} : hardware_.budgets(model);
    PlansWithDraft plans = flags_.draft.plan(model, engine, devices,
                                             [this](const ModelFlags& draft) { return open_draft(draft); });
    for (const std::string& line : describe_stored_costs(model, plans.main, engine.cpu(), engine.options()))
      plans.main.notes.push_back(line);
    const std::optional<double> speed =
        estimate_decode_speed(model, plans.main, engine.cpu(), engine.options(), bandwidths_for(plans.main));
    return {std::move(model), std::move(plans), speed};
  }

  ModelFile open_draft(const ModelFlags& draft) {
    if (!draft_file_) {
      const auto remote = read_remote(draft, {.only_default = true, .with_tokenizer = true});
      draft_file_ = remote ? remote->open(remote->entries().front()) : open_model(draft.resolve());
    }
    return *draft_file_;
  }

  /// A measurement differs from run to run, so the plain plan of a local model makes none.
  Bandwidths bandwidths_for(const Plan& plan) {
    const bool reads_host = std::ranges::any_of(plan.stages, [](const StagePlan& stage) {
      return (stage.budget.is_cpu && stage.part.layers > 0) || stage.runs_offloaded_experts();
    });
    if (reads_host && host_bandwidth_ == 0 && (remote_ || flags_.gigabytes_per_second > 0))
      host_bandwidth_ = measure_host_bandwidth(flags_.engine.options().threads);
    return {.gpu_peak = flags_.gigabytes_per_second * 1e9, .host = host_bandwidth_};
  }

  /// Prints the whole plan of the one that `run -hf` would take, and then the table.
  void compare_quants() {
    std::vector<QuantRow> rows;
    std::optional<PlannedModel> usual;
    std::string usual_name;
    for (const RemoteModels::Entry& entry : remote_->entries()) {
      QuantRow& row = rows.emplace_back(QuantRow{remote_->name(entry.quant), entry.quant, entry.bytes});
      try {
        Model model = open_remote(entry);
        if (row.bytes == 0) row.bytes = model.stored_bytes();
        PlannedModel planned = plan(std::move(model));
        row.plan = planned.plans.main;
        row.decode_estimate = planned.decode_estimate;
        if (!entry.is_default) continue;
        usual.emplace(std::move(planned));
        usual_name = row.name;
      } catch (const Error& error) {
        row.problem = error.what();
        row.is_too_large = dynamic_cast<const OutOfMemory*>(&error) != nullptr;
      }
    }
    std::ranges::sort(rows, {}, [](const QuantRow& row) { return std::pair(row.bytes, row.name); });
    if (std::ranges::none_of(rows, [](const QuantRow& row) { return row.plan.has_value(); }))
      fail("no model of {} can run here. The smallest is {}: {}", remote_->name(""), rows[0].name,
           rows[0].problem);
    if (flags_.json) {
      nlohmann::ordered_json json = usual ? to_json(*usual) : nlohmann::ordered_json::object();
      json["quantizations"] = quant_table_json(rows);
      return print_json(json);
    }
    if (usual) {
      fmt::print("{}: ", safe_for_terminal(usual_name));
      print_plan_table(usual->model, usual->plans, usual->decode_estimate);
      fmt::print("\n");
    }
    print_quant_table(remote_->name(""), rows);
  }

  PlanFlags& flags_;
  const kernels::GpuLayout gpu_layout_{};
  Hardware hardware_;
  std::unique_ptr<RemoteModels> remote_;
  std::optional<ModelFile> draft_file_;
  double host_bandwidth_ = 0;
};

}  // namespace

void add_plan_command(CLI::App& app) {
  const auto flags = std::make_shared<PlanFlags>();
  CLI::App* command =
      app.add_subcommand("plan", "Show where a model would go and its bytes, without loading it");
  flags->engine.add_to(*command);
  flags->engine.add_tower_flags_to(*command);
  flags->draft.add_to(*command);
  command
      ->add_option("--np,--parallel", flags->engine.options().sequences,
                   "Plan for a server with this many requests at once (default: 1)")
      ->each([flags](const std::string& /*count*/) {
        flags->engine.options().favours_context = true;
        flags->engine.options().exports_cache = true;
      })
      ->check(CLI::Range(1, kMaxSequences).description(""));
  command
      ->add_option_function<std::string>(
          "--vram", [flags](const std::string& text) { flags->vram = parse_size("--vram", text); },
          "Plan for a GPU with this much memory, such as 8G")
      ->type_name("SIZE")
      ->excludes("--device");
  command->add_option_function<double>(
      "--bandwidth",
      [flags](double stated) {
        if (!(stated >= 1 && stated <= 1e5))
          throw CLI::ValidationError("--bandwidth", "give GB/s, such as 456");
        flags->gigabytes_per_second = stated;
      },
      "The GPU's memory bandwidth in GB/s, for an estimate of speed (default: the driver's figure)");
  command->add_flag("--json", flags->json, "Print JSON");
  command->footer(
      "With -hf it downloads only headers, and compares the repository's quantizations.\n\n"
      "Example:\n  trivet plan -m model.gguf --vram 8G -c 8192\n"
      "  trivet plan -hf Qwen/Qwen3-8B-GGUF --vram 12G --bandwidth 456");
  command->callback([flags] { PlanCommand(*flags).run(); });
}

}  // namespace trivet
