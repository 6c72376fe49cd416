#include "tools/quantize/quantize.h"

#include <fmt/format.h>

#include <memory>

#include "cli/commands/commands.h"
#include "cli/flags/model_flags.h"
#include "cli/terminal/progress_bar.h"
#include "models/import/open_model.h"

namespace trivet {
namespace {

struct QuantizeFlags {
  std::string input;
  std::string output;
  std::string type;
  int threads = 0;
};

void quantize(const QuantizeFlags& flags) {
  const Recipe* recipe = find_recipe(flags.type);
  if (recipe == nullptr) {
    throw CLI::ValidationError(
        "TYPE", fmt::format("Trivet cannot write '{}'; choose one of {}", flags.type, recipe_names()));
  }
  const ModelFile model = open_model(locate_model(flags.input));
  quantize_model(model, flags.output, *recipe, flags.threads, progress_bar());
  std::error_code not_a_file;
  const uint64_t size = std::filesystem::file_size(flags.output, not_a_file);
  if (!not_a_file) log_info(fmt::format("wrote {} ({}, {})", flags.output, recipe->name, format_bytes(size)));
}

}  // namespace

void add_quantize_command(CLI::App& app) {
  const auto flags = std::make_shared<QuantizeFlags>();
  CLI::App* command = app.add_subcommand("quantize", "Write a model as a GGUF file of another weight format");
  command->add_option("IN", flags->input, "A GGUF file, a Hugging Face folder, or a name from 'trivet list'")
      ->required();
  command->add_option("OUT", flags->output, "The GGUF file to write")->required();
  command->add_option("TYPE", flags->type, recipe_names())->required();
  command->add_option("-t,--threads", flags->threads, "Threads (default: all cores)")
      ->check(CLI::Range(0, 1024));
  // llama-quantize takes the thread count as a positional argument.
  command->add_option("THREADS", flags->threads, "The same as -t")->check(CLI::Range(0, 1024));
  command->footer("Example:\n  trivet quantize model-f16.gguf model-q4_k_m.gguf Q4_K_M");
  command->callback([flags] { quantize(*flags); });
}

}  // namespace trivet
