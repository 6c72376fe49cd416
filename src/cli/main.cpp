#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <new>
#include <string_view>

#include "base/fail.h"
#include "base/log.h"
#include "base/log_sink.h"
#include "base/os/own_folder.h"
#include "cli/commands/commands.h"
#include "cli/flags/arguments.h"
#include "cli/flags/completion.h"
#include "cli/flags/single_dash.h"
#include "cli/terminal/safe_text.h"
#include "device/registry.h"

namespace trivet {
namespace {

constexpr int kSuccess = 0;
constexpr int kFailure = 1;
constexpr int kWrongUsage = 2;

/// Messages quote what files and models hold.
void write_log_line(std::string_view line) { std::fputs((safe_for_terminal(line) + "\n").c_str(), stderr); }

void add_commands(CLI::App& app) {
  add_run_command(app);
  add_serve_command(app);
  add_embed_command(app);
  add_pull_command(app);
  add_list_command(app);
  add_rm_command(app);
  add_bench_command(app);
  add_devices_command(app);
  add_doctor_command(app);
  add_tune_command(app);
  add_plan_command(app);
  add_quantize_command(app);
  add_perplexity_command(app);
  add_logits_command(app);
  add_tokenize_command(app);
  for (CLI::App* command : app.get_subcommands({})) {
    // In llama-bench a repeated flag asks for one more test, so bench refuses it.
    if (command->get_name() != "bench") let_last_setting_win(*command);
  }
}

/// Loads no module, so a backend that is listed may still have no device.
std::string describe_version() {
  std::vector<std::string_view> backends = DeviceRegistry().built();
  if (std::filesystem::exists(backend_folder() / "libtrivet-mpi.so")) backends.emplace_back("MPI");
  return "trivet " TRIVET_VERSION "\nbackends: " +
         (backends.empty() ? "none" : CLI::detail::join(backends, ", "));
}

int run_command(std::span<char* const> given) {
  CLI::App app("Trivet runs language models on GPUs and on the CPU.", "trivet");
  app.formatter(std::make_shared<SingleDashFormatter>());
  app.get_formatter()->column_width(36);
  app.failure_message(describe_wrong_usage);
  app.set_version_flag("--version", describe_version, "Print the version and the backends that were built");
  app.require_subcommand(0, 1);
  add_commands(app);
  app.footer("Example:\n  trivet run -hf HuggingFaceTB/SmolLM2-135M-Instruct -p \"Why is the sky blue?\"");

  if (!given.empty() && given[0] == std::string_view("--complete")) {
    std::fputs(complete(app, given.subspan(1)).c_str(), stdout);
    return kSuccess;
  }

  try {
    std::vector<std::string> arguments = resolve_arguments(app, given);
    std::ranges::reverse(arguments);  // CLI11 takes them from the back.
    app.parse(arguments);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? kSuccess : kWrongUsage;
  }
  if (app.get_subcommands().empty()) {
    log_info(app.help());
    return kWrongUsage;
  }
  return kSuccess;
}

}  // namespace
}  // namespace trivet

int main(int argc, char** argv) {
  trivet::redirect_log(trivet::write_log_line);
  try {
    const int status = trivet::run_command({argv + 1, argv + argc});
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
      trivet::fail("could not write to standard output");
    return status;
  } catch (const std::bad_alloc&) {
    std::fputs("error: out of host memory; use a smaller -c or a smaller quantization\n", stderr);
  } catch (const std::exception& error) {
    trivet::write_log_line(fmt::format("error: {}", error.what()));
  }
  return trivet::kFailure;
}
