#include "tools/perplexity.h"

#include <climits>
#include <memory>

#include "base/fail.h"
#include "cli/commands/commands.h"
#include "cli/flags/engine_flags.h"
#include "cli/flags/prompt_file.h"
#include "text/tokenizer/tokenizer.h"

namespace trivet {
namespace {

constexpr int kDefaultChunk = 512;
/// The shortest chunk that has a token to score.
constexpr int kLeastChunk = 3;

struct PerplexityFlags {
  EngineFlags engine;
  std::string file;
  int chunks = -1;
};

void measure(PerplexityFlags& flags) {
  if (flags.chunks == 0) throw CLI::ValidationError("--chunks", "0 leaves nothing to measure");
  const std::string text = read_prompt_file(flags.file);
  const Model model = flags.engine.open_model();
  EngineOptions& options = flags.engine.options();
  const int size = options.context.value_or(kDefaultChunk);
  if (size < kLeastChunk) throw CLI::ValidationError("-c", fmt::format("must be at least {}", kLeastChunk));
  options.context = size;
  options.many_logits = true;
  options.caches_prompts = false;

  const Tokenizer tokenizer(model.file().metadata);
  const std::vector<Token> tokens = tokenizer.encode(text, {.parse_special = false});
  const size_t chunks = std::min<size_t>(tokens.size() / size, flags.chunks < 0 ? INT_MAX : flags.chunks);
  if (chunks == 0) {
    fail("{} has {} tokens, but a chunk takes {}; use a longer text or a smaller -c", flags.file,
         tokens.size(), size);
  }

  const std::unique_ptr<Engine> engine = flags.engine.load(model);
  const std::optional<Token> bos = tokenizer.adds_bos() ? tokenizer.bos() : std::nullopt;
  Perplexity perplexity;
  for (size_t chunk = 0; chunk < chunks; ++chunk) {
    perplexity.add_chunk(*engine, std::span(tokens).subspan(chunk * size, size), bos);
    log_info(fmt::format("[{}/{}] {:.4f}", chunk + 1, chunks, perplexity.value()));
  }
  fmt::print("Final estimate: PPL = {:.4f} +/- {:.5f}\n", perplexity.value(), perplexity.standard_error());
}

}  // namespace

void add_perplexity_command(CLI::App& app) {
  const auto flags = std::make_shared<PerplexityFlags>();
  CLI::App* command =
      app.add_subcommand("perplexity", "Measure perplexity on a text, as llama-perplexity does");
  command->add_option("-f,--file", flags->file, "The text; - is standard input")
      ->type_name("FILE")
      ->required();
  command->add_option("--chunks", flags->chunks, "The most chunks to score (default: all)");
  flags->engine.add_to(*command);
  command->footer(
      "The text is cut into chunks of -c tokens, by default 512.\n\n"
      "Example:\n  trivet perplexity -m model.gguf -f wiki.test.raw --chunks 20");
  command->callback([flags] { measure(*flags); });
}

}  // namespace trivet
