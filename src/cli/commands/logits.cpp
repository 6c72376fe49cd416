#include <fmt/format.h>

#include <memory>

#include "base/arithmetic.h"
#include "base/os/output_file.h"
#include "cli/commands/commands.h"
#include "cli/flags/engine_flags.h"
#include "tools/quantize/overwriting.h"

namespace trivet {
namespace {

struct LogitsFlags {
  EngineFlags engine;
  std::vector<Token> tokens;
  std::string output;
  bool wants_hidden_states = false;
};

/// The start of a NumPy file, version 1.0, for a matrix of f32.
std::string npy_header(size_t rows, int columns) {
  constexpr std::string_view kMagic("\x93NUMPY\x01\x00", 8);
  constexpr size_t kLead = kMagic.size() + sizeof(uint16_t);
  std::string text =
      fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({}, {}), }}", rows, columns);
  text.resize(round_up(kLead + text.size() + 1, 64) - kLead, ' ');
  text.back() = '\n';
  return std::string(kMagic) + static_cast<char>(text.size() % 256) + static_cast<char>(text.size() / 256) +
         text;
}

void write_logits(LogitsFlags& flags) {
  const Model model = flags.engine.open_model();
  const auto count = static_cast<int>(flags.tokens.size());
  EngineOptions& options = flags.engine.options();
  options.context = options.context.value_or(count);
  options.many_logits = true;
  options.caches_prompts = false;
  options.output = flags.wants_hidden_states ? Output::HiddenStates : Output::Logits;

  refuse_overwriting(model.file(), flags.output);
  OutputFile file(flags.output);
  const std::unique_ptr<Engine> engine = flags.engine.load(model);
  Sequence sequence = engine->start_sequence();
  file.write(npy_header(flags.tokens.size(), model.output_width(options.output)));
  engine->evaluate({&sequence, flags.tokens, count}, kAllLogits,
                   [&](const Prediction& prediction) { file.write(std::as_bytes(prediction.logits)); });
  file.commit();
}

}  // namespace

void add_logits_command(CLI::App& app) {
  const auto flags = std::make_shared<LogitsFlags>();
  CLI::App* command = app.add_subcommand("logits", "Write the logits after each of some tokens");
  command->add_option("--tokens", flags->tokens, "Token ids")
      ->type_name("ID,ID")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->required();
  command->add_option("-o,--output", flags->output, "A NumPy file, for f32 [tokens, vocabulary]")
      ->type_name("FILE")
      ->required();
  command->add_flag("--hidden-states", flags->wants_hidden_states,
                    "Write the last hidden states instead, as [tokens, width]");
  flags->engine.add_to(*command);
  command->footer(
      "With -ub 1, the tokens take the path that generated tokens do.\n\n"
      "Example:\n  trivet logits -m model.gguf --tokens 1,2,3 -o logits.npy");
  command->callback([flags] { write_logits(*flags); });
}

}  // namespace trivet
