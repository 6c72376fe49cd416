#include <memory>

#include "cli/commands/commands.h"
#include "cli/flags/draft_flags.h"
#include "cli/flags/engine_flags.h"
#include "cli/flags/size_flag.h"
#include "cli/reports/plan_report.h"
#include "engine/experts/speed_estimate.h"
#include "kernels/layout.h"

namespace trivet {
namespace {

struct PlanFlags {
  EngineFlags engine;
  DraftFlags draft;
  std::optional<uint64_t> vram;
  bool json = false;
};

void plan(PlanFlags& flags) {
  const Model model = flags.engine.open_model();
  const kernels::GpuLayout gpu_layout{};
  const std::vector<DeviceBudget> devices = flags.vram ? std::vector{stated_budget(*flags.vram, gpu_layout)}
                                                       : flags.engine.hardware().budgets(model);
  PlansWithDraft plans = flags.draft.plan(model, flags.engine, devices);
  for (const std::string& line :
       describe_stored_costs(model, plans.main, flags.engine.cpu(), flags.engine.options()))
    plans.main.notes.push_back(line);
  (flags.json ? print_plan_json : print_plan_table)(
      model, plans, estimate_decode_speed(model, plans.main, flags.engine.cpu(), flags.engine.options()));
}

}  // namespace

void add_plan_command(CLI::App& app) {
  const auto flags = std::make_shared<PlanFlags>();
  CLI::App* command =
      app.add_subcommand("plan", "Show where a model would go and its bytes, without loading it");
  flags->engine.add_to(*command);
  flags->draft.add_to(*command);
  command
      ->add_option("--np,--parallel", flags->engine.options().sequences,
                   "Plan for a server with this many requests at once (default: 1)")
      ->check(CLI::Range(1, kMaxSequences).description(""));
  command
      ->add_option_function<std::string>(
          "--vram", [flags](const std::string& text) { flags->vram = parse_size("--vram", text); },
          "Plan for a GPU with this much memory, such as 8G")
      ->type_name("SIZE")
      ->excludes("--device");
  command->add_flag("--json", flags->json, "Print JSON");
  command->footer("Example:\n  trivet plan -m model.gguf --vram 8G -c 8192");
  command->callback([flags] { plan(*flags); });
}

}  // namespace trivet
