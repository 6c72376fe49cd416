#include <fmt/format.h>

#include <algorithm>
#include <memory>

#include "base/arithmetic.h"
#include "base/fail.h"
#include "base/os/output_file.h"
#include "cli/commands/commands.h"
#include "cli/flags/engine_flags.h"
#include "cli/flags/image_flags.h"
#include "cli/flags/single_dash.h"
#include "generation/prompt_tiles.h"
#include "image/data_url.h"
#include "tools/quantize/overwriting.h"

namespace trivet {
namespace {

struct LogitsFlags {
  EngineFlags engine;
  std::vector<Token> tokens;
  std::string output;
  bool wants_hidden_states = false;
  std::vector<std::string> images;
  Token image_token = kNoToken;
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

/// The tiles of the images take the runs of --image-token, in order.
std::vector<TileSpan> place_tiles(const LogitsFlags& flags, const Model& model) {
  const std::vector<Token>& tokens = flags.tokens;
  std::vector<TileSpan> spans;
  auto next = tokens.begin();
  for (const std::string& path : flags.images) {
    const ImageFormat& format = required_image_format(model);
    const auto image = std::make_shared<const TiledImage>(read_data_url(read_image_file(path)), format);
    for (int index = 0; index < std::ssize(image->tiling().tiles); ++index) {
      next = std::find(next, tokens.end(), flags.image_token);
      const TileSpan& span =
          spans.emplace_back(TileSpan::of(image, index, format, static_cast<int>(next - tokens.begin())));
      const auto end = std::find_if(next, tokens.end(), [&](Token id) { return id != flags.image_token; });
      if (end - next != span.size())
        fail("a tile of {} has {} tokens, but --tokens has a run of {} for it", path, span.size(),
             end - next);
      next = end;
    }
  }
  return spans;
}

void write_logits(LogitsFlags& flags) {
  if (flags.images.empty()) flags.engine.tower().is_wanted = false;
  const Model model = flags.engine.open_model();
  PromptTiles tiles(place_tiles(flags, model));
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
  while (sequence.size() < count) {
    const int size = tiles.run_size(sequence.size(), count - sequence.size());
    TokenRun run{&sequence, std::span(flags.tokens).subspan(sequence.size(), size), size};
    tiles.complete(run, *engine);
    engine->evaluate(run, kAllLogits,
                     [&](const Prediction& prediction) { file.write(std::as_bytes(prediction.logits)); });
  }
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
  CLI::Option* image_token = command->add_option("--image-token", flags->image_token)->group(kNotInHelp);
  command->add_option("--image", flags->images)
      ->allow_extra_args(false)
      ->needs(image_token)
      ->group(kNotInHelp);
  flags->engine.add_to(*command);
  flags->engine.add_tower_flags_to(*command);
  command->footer(
      "With -ub 1, the tokens take the path that generated tokens do.\n\n"
      "Example:\n  trivet logits -m model.gguf --tokens 1,2,3 -o logits.npy");
  command->callback([flags] { write_logits(*flags); });
}

}  // namespace trivet
