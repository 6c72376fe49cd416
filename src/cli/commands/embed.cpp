#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <climits>
#include <future>
#include <memory>
#include <utility>

#include "base/fail.h"
#include "cli/commands/commands.h"
#include "cli/flags/engine_flags.h"
#include "cli/flags/prompt_file.h"
#include "serving/embedding/embedder.h"
#include "serving/embedding/engine_options.h"

namespace trivet {
namespace {

struct EmbedFlags {
  EngineFlags engine;
  std::vector<std::string> prompts;
  std::vector<std::string> files;
  bool splits_lines = false;
  std::optional<std::string> query;
  bool truncates = false;
  size_t dimensions = 0;
};

std::vector<std::string> read_texts(const EmbedFlags& flags) {
  std::vector<std::string> wholes = flags.prompts;
  for (const std::string& file : flags.files) wholes.push_back(read_prompt_file(file));
  if (wholes.empty()) {
    wholes = {read_redirected_input(kMaxTextBytes)};
    if (wholes.front().empty()) throw CLI::ValidationError("give the text with -p TEXT, -f FILE or a pipe");
  }
  if (!flags.splits_lines) return wholes;
  std::vector<std::string> lines;
  for (const std::string& whole : wholes) {
    for (size_t start = 0; start <= whole.size(); start += lines.back().size() + 1)
      lines.push_back(whole.substr(start, whole.find('\n', start) - start));
  }
  return lines;
}

void check_task(const EmbedFlags& flags, const Model& model) {
  const std::optional<Pooling>& pooling = model.pooling();
  if (!pooling) fail("this {} model generates text, and is no embedder or reranker", model.architecture());
  const bool reranks = pooling->task == Pooling::Task::Rerank;
  if (reranks != flags.query.has_value()) {
    throw CLI::ValidationError(reranks ? "the model is a reranker; give it a --query"
                                       : "--query is for a reranker, but the model is an embedder");
  }
  if (const size_t width = model.output_width(Output::Embedding); flags.dimensions > width)
    throw CLI::ValidationError("--dimensions", fmt::format("the model's vectors have only {} values", width));
}

std::vector<EncodedText> encode_texts(const EmbedFlags& flags, const std::vector<std::string>& texts,
                                      const InputFormat& format) {
  const std::optional<TextFrame> frame =
      flags.query ? format.query_frame(*flags.query) : format.plain_frame();
  if (!frame)
    fail("the query leaves no room for a document in the model's {} tokens; shorten it", format.limit());
  std::vector<EncodedText> encoded;
  for (const std::string& text : texts) {
    std::optional<EncodedText> next = format.encode(*frame, text, flags.truncates);
    if (!next) {
      fail("text {} goes past the model's limit of {} tokens; split it, or give --truncate to drop its end",
           encoded.size() + 1, format.limit());
    }
    encoded.push_back(*std::move(next));
  }
  return encoded;
}

std::vector<PooledRow> wait_for_rows(Embedder& embedder, std::vector<EncodedText> texts) {
  const auto result = std::make_shared<std::promise<std::vector<PooledRow>>>();
  embedder.submit({.texts = std::move(texts),
                   .on_end = [result](std::vector<PooledRow> rows, std::exception_ptr failure) {
                     failure ? result->set_exception(std::move(failure)) : result->set_value(std::move(rows));
                   }});
  return result->get_future().get();
}

void embed_texts(EmbedFlags& flags) {
  const std::vector<std::string> texts = read_texts(flags);
  const Model model = flags.engine.open_model();
  check_task(flags, model);
  const Tokenizer tokenizer(model.file().metadata);
  EngineOptions& options = flags.engine.options();
  options = with_pooling_options(model, options);
  // A text that is too long is refused before the weights are loaded.
  std::vector<EncodedText> encoded = encode_texts(
      flags, texts,
      InputFormat(tokenizer, model.file().metadata, model.pooling().value(), options.longest_sequence));

  const std::unique_ptr<Engine> engine = flags.engine.load(model);
  Embedder embedder(*engine, model, tokenizer, /*max_waiting=*/0);
  // Results are printed in parts, so that they are never all in memory.
  constexpr ptrdiff_t kTextsAtOnce = 4096;
  for (auto first = encoded.begin(); first != encoded.end();) {
    const auto end = first + std::min(kTextsAtOnce, encoded.end() - first);
    for (PooledRow& row :
         wait_for_rows(embedder, {std::make_move_iterator(first), std::make_move_iterator(end)})) {
      if (flags.query) {
        fmt::print("{}\n", relevance_score(row));
      } else {
        make_unit_vector(row, flags.dimensions > 0 ? flags.dimensions : row.size());
        fmt::print("[{}]\n", fmt::join(row, ","));
      }
    }
    first = end;
  }
}

}  // namespace

void add_embed_command(CLI::App& app) {
  const auto flags = std::make_shared<EmbedFlags>();
  CLI::App* command = app.add_subcommand("embed", "Print a vector for each text, or a reranker's scores");
  CLI::Option* prompt =
      command->add_option("-p,--prompt", flags->prompts, "A text; may be repeated")->allow_extra_args(false);
  command->add_option("-f,--file", flags->files, "A file that holds a text; may be repeated")
      ->type_name("FILE")
      ->allow_extra_args(false)
      ->excludes(prompt);
  command->add_flag("--lines", flags->splits_lines, "Take each line as a text");
  CLI::Option* query = command->add_option_function<std::string>(
      "--query", [flags](const std::string& text) { flags->query = text; },
      "For a reranker: what to score the texts for");
  command->add_flag("--truncate", flags->truncates, "Drop the end of a text that is too long");
  command->add_option("--dimensions", flags->dimensions, "Keep only so many values of each vector")
      ->check(CLI::Range(1, INT_MAX).description(""))
      ->excludes(query);
  flags->engine.add_to(*command);
  command->footer(
      "Each result is a line of JSON.\n\n"
      "Example:\n  trivet embed -hf sentence-transformers/all-MiniLM-L6-v2 -p \"A cat\" -p \"A dog\"");
  command->callback([flags] { embed_texts(*flags); });
}

}  // namespace trivet
