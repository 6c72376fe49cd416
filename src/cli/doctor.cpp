#include "checks/doctor/doctor.h"

#include <memory>

#include "base/fail.h"
#include "checks/doctor/kernels.h"
#include "cli/check_flags.h"
#include "cli/commands.h"
#include "cli/doctor_report.h"
#include "cli/size_flag.h"

namespace trivet {
namespace {

struct DoctorFlags {
  CheckFlags checks;
  uint64_t memory = uint64_t{256} << 20;
  bool json = false;
};

void run_doctor(DoctorFlags& flags) {
  const KernelNeeds needs = flags.checks.model_needs().value_or(every_need());
  DoctorReport output(flags.json);
  const Report report = [&](std::string_view section, const Finding& finding) {
    output.add(section, finding);
  };

  report("System", {Finding::Status::Fact, "trivet", TRIVET_VERSION});
  examine_machine({}, flags.checks.registry(), report);
  // A device that is missing is what the sections so far explain.
  report_failure_of("Device", report,
                    [&] { examine_device(flags.checks.device(), needs, flags.memory, report); });
  output.finish();
  if (output.failures() > 0) fail("not every check passed; the report says which, and what to do");
}

}  // namespace

void add_doctor_command(CLI::App& app) {
  const auto flags = std::make_shared<DoctorFlags>();
  CLI::App* command =
      app.add_subcommand("doctor", "Check a device's driver, kernels and memory, for a bug report");
  flags->checks.add_to(*command);
  command
      ->add_option_function<std::string>(
          "--memory",
          [flags](const std::string& text) {
            flags->memory = text == "all" ? UINT64_MAX : parse_size("--memory", text);
          },
          "How much of the device's memory to test (default: 256M)")
      ->type_name("SIZE|all");
  command->add_flag("--json", flags->json, "Print JSON");
  command->footer("Example:\n  trivet doctor --device SYCL0 -m model.gguf --memory all");
  command->callback([flags] { run_doctor(*flags); });
}

}  // namespace trivet
