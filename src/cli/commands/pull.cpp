#include <fmt/format.h>

#include <memory>
#include <string>

#include "cli/commands/commands.h"
#include "cli/flags/model_flags.h"
#include "cli/terminal/safe_text.h"
#include "serving/catalogue.h"

namespace trivet {

void add_pull_command(CLI::App& app) {
  const auto flags = std::make_shared<ModelFlags>();
  CLI::App* command = app.add_subcommand("pull", "Download a model from Hugging Face, or update it");
  flags->add_for_download(*command);
  command->footer(
      "Without :QUANT it takes the Q4_K_M file. 'trivet plan -hf REPO' shows which files fit.\n\n"
      "Example:\n  trivet pull HuggingFaceTB/SmolLM2-135M-Instruct");
  command->callback([flags] {
    const LocalModel model = flags->pull();
    fmt::print("{}\n", safe_for_terminal(model.name));
    std::fflush(stdout);
    log_info(
        fmt::format("{} on disk. To chat with it: trivet run {}", format_bytes(model.bytes), model.name));
  });
}

}  // namespace trivet
