#include "checks/tune.h"

#include <fmt/core.h>

#include <memory>

#include "base/log.h"
#include "cli/check_flags.h"
#include "cli/commands.h"

namespace trivet {
namespace {

void print_table(const Tuning& tuning) {
  constexpr std::string_view kRow = "{:<18}{:<24}{:>12}{}\n";
  fmt::print(kRow, "role", "kernel", "time", "");
  for (const auto& [role, kernel, seconds] : tuning.times) {
    fmt::print(kRow, role_name(role), kernel, seconds ? fmt::format("{:.1f} us", *seconds * 1e6) : "dropped",
               tuning.record.winners.at(role) == kernel ? "  fastest" : "");
  }
  std::fflush(stdout);
}

void run_tune(CheckFlags& flags) {
  using enum TensorType;
  const KernelNeeds needs = flags.model_needs().value_or(KernelNeeds{{Q8_0, Q4_K, Q6_K}, {HeadShape{}}});
  Device& device = flags.device();
  const DeviceInfo& info = device.info();
  if (device.kernel_variants().empty()) {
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
  const auto flags = std::make_shared<CheckFlags>();
  CLI::App* command = app.add_subcommand("tune", "Time a device's kernel variants, and remember the fastest");
  flags->add_to(*command);
  command->footer("Example:\n  trivet tune -m model.gguf");
  command->callback([flags] { run_tune(*flags); });
}

}  // namespace trivet
