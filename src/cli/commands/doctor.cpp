#include "tools/doctor/doctor.h"

#include <memory>
#include <optional>

#include "base/fail.h"
#include "cli/commands/commands.h"
#include "cli/flags/device_flags.h"
#include "cli/flags/model_flags.h"
#include "cli/flags/size_flag.h"
#include "cli/reports/doctor_report.h"
#include "engine/plan/kernel_needs.h"
#include "models/import/open_model.h"
#include "tools/doctor/consistency.h"
#include "tools/doctor/kernels.h"

namespace trivet {
namespace {

struct DoctorFlags {
  DeviceFlags devices;
  ModelFlags model;
  EngineOptions options;
  uint64_t memory = uint64_t{256} << 20;
  bool json = false;
};

void run_doctor(DoctorFlags& flags) {
  std::optional<Model> model;
  if (flags.model.is_given()) model.emplace(open_model(flags.model.resolve()));
  const KernelNeeds needs = model ? kernel_needs(*model, flags.options) : every_need();
  DoctorReport output(flags.json);
  const Report report = [&](std::string_view section, const Finding& finding) {
    output.add(section, finding);
  };

  report("System", {Finding::Status::Fact, "trivet", TRIVET_VERSION});
  examine_machine({}, flags.devices.registry(), report);
  // If a device is missing, the sections above have already explained why.
  report_failure_of("Device", report, [&] {
    const std::vector<Device*> devices = flags.devices.candidates();
    for (Device* device : devices) examine_device(*device, needs, flags.memory, report);
    examine_together({}, devices, needs, flags.options.peer_copies, report);
    if (model) examine_model(*model, {devices, &flags.devices.cpu()}, flags.options, report);
    report_speed(devices, needs, report);
  });
  output.finish();
  if (output.failures() > 0) fail("not every check passed; the report says which, and what to do");
}

}  // namespace

void add_doctor_command(CLI::App& app) {
  const auto flags = std::make_shared<DoctorFlags>();
  CLI::App* command =
      app.add_subcommand("doctor", "Check drivers, kernels, memory and links, for a bug report");
  flags->devices.add_to(*command, flags->options);
  flags->model.add_to(*command);
  command
      ->add_option_function<std::string>(
          "--memory",
          [flags](const std::string& text) {
            flags->memory = text == "all" ? UINT64_MAX : parse_size("--memory", text);
          },
          "How much of each device's memory to test (default: 256M)")
      ->type_name("SIZE|all");
  command->add_flag("--json", flags->json, "Print JSON");
  command->footer("Example:\n  trivet doctor --device ROCm0,ROCm1 -m model.gguf --memory all");
  command->callback([flags] { run_doctor(*flags); });
}

}  // namespace trivet
