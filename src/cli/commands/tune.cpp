#include "tools/tune.h"

#include <fmt/format.h>

#include <memory>

#include "base/log.h"
#include "cli/commands/commands.h"
#include "cli/flags/model_flags.h"
#include "device/registry.h"
#include "engine/plan/kernel_needs.h"
#include "models/import/open_model.h"

namespace trivet {
namespace {

struct TuneFlags {
  ModelFlags model;
  std::string device;
};

void print_table(const Tuning& tuning) {
  constexpr std::string_view kRow = "{:<18}{:<28}{:>12}{}\n";
  const auto print_row = [&](std::string_view role, std::string_view name, std::optional<double> seconds,
                             std::string_view mark) {
    fmt::print(kRow, role, name, seconds ? fmt::format("{:.1f} us", *seconds * 1e6) : "dropped", mark);
  };
  fmt::print(kRow, "role", "kernel", "time", "");
  for (const auto& [role, kernel, seconds] : tuning.times)
    print_row(role_name(role), kernel, seconds, tuning.record.winners.at(role) == kernel ? "  fastest" : "");
  if (const std::optional<GraphSearch>& search = tuning.graphs) {
    print_row("launch", "one by one", search->one_by_one, search->graphs ? "" : "  chosen");
    print_row("launch", "in a graph", search->in_graph, search->graphs ? "  chosen" : "");
  }
  for (const auto& [shape, seconds] : tuning.shapes.times)
    print_row("launch shape", describe_shape(shape), seconds,
              shape == tuning.shapes.winner ? "  chosen" : "");
  std::fflush(stdout);
}

void run_tune(const TuneFlags& flags) {
  using enum TensorType;
  const KernelNeeds needs = flags.model.is_given()
                                ? kernel_needs(Model(open_model(flags.model.resolve())), {})
                                : KernelNeeds{{Q8_0, Q4_K, Q6_K}, {HeadShape{}}};
  DeviceRegistry registry;
  Device& device = flags.device.empty() ? registry.default_device() : registry.find(flags.device);
  const DeviceInfo& info = device.info();
  if (device.kernel_variants().empty() && device.launch_shapes().empty()) {
    log_info(fmt::format("{} has one kernel for each role, so there is nothing to tune", info.name));
    return;
  }
  log_info(fmt::format("Checking and timing the kernels of {} ({})", info.name, info.description));
  const Tuning tuning = tune(device, needs);
  print_table(tuning);
  try {
    const KernelCache cache(device);
    cache.save(tuning.record);
    log_info(fmt::format("The winners are kept in {}", cache.path().string()));
  } catch (const Error& error) {
    log_warning(
        fmt::format("the winners are not kept, because {}; name them in TRIVET_KERNELS", error.what()));
  }
}

}  // namespace

void add_tune_command(CLI::App& app) {
  const auto flags = std::make_shared<TuneFlags>();
  CLI::App* command =
      app.add_subcommand("tune", "Time a device's kernels and launch shapes, and remember the fastest");
  command->add_option("--dev,--device", flags->device, "A name from `trivet devices` (default: the best GPU)")
      ->type_name("NAME");
  flags->model.add_to(*command);
  command->footer("Example:\n  trivet tune -m model.gguf");
  command->callback([flags] { run_tune(*flags); });
}

}  // namespace trivet
