#include <fmt/core.h>

#include <cctype>
#include <charconv>
#include <cmath>
#include <memory>

#include "cli/commands.h"
#include "cli/engine_flags.h"
#include "cli/plan_report.h"
#include "engine/fit.h"
#include "kernels/layout.h"

namespace trivet {
namespace {

struct PlanFlags {
  EngineFlags engine;
  std::optional<uint64_t> vram;
  bool json = false;
};

/// "8G", "7.5GiB" or "512M". Makers count a card's memory in powers of 1024, so "8GB" does too.
uint64_t parse_size(const std::string& text) {
  double number = 0;
  const char* const end = text.data() + text.size();
  const std::string unit = CLI::detail::to_lower({std::from_chars(text.data(), end, number).ptr, end});
  for (int bits = 10; const std::string letter : {"k", "m", "g", "t"}) {
    const double bytes = std::ldexp(number, bits);
    const bool matches = unit == letter || unit == letter + "b" || unit == letter + "ib";
    if (matches && bytes >= 1024 && bytes < 0x1p60) return static_cast<uint64_t>(bytes);
    bits += 10;
  }
  throw CLI::ValidationError("--vram", fmt::format("'{}' is not a size such as 8G or 512M", text));
}

void plan(PlanFlags& flags) {
  const Model model = flags.engine.open_model();
  const kernels::GpuLayout gpu_layout{};
  const Target device =
      flags.vram ? stated_target(*flags.vram, gpu_layout) : target_of(flags.engine.device());
  const Plan plan = fit(model, flags.engine.options(), device, target_of(flags.engine.cpu()));
  (flags.json ? print_plan_json : print_plan_table)(model, plan);
}

}  // namespace

void add_plan_command(CLI::App& app) {
  const auto flags = std::make_shared<PlanFlags>();
  CLI::App* command =
      app.add_subcommand("plan", "Show where a model would go and its bytes, without loading it");
  flags->engine.add_to(*command);
  command
      ->add_option_function<std::string>(
          "--vram", [flags](const std::string& text) { flags->vram = parse_size(text); },
          "Plan for a GPU with this much memory, such as 8G")
      ->type_name("SIZE")
      ->excludes("--device");
  command->add_flag("--json", flags->json, "Print JSON");
  command->footer("Example:\n  trivet plan -m model.gguf --vram 8G -c 8192");
  command->callback([flags] { plan(*flags); });
}

}  // namespace trivet
