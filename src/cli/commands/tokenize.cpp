#include <fmt/format.h>

#include <memory>
#include <string>

#include "base/comma_list.h"
#include "base/log.h"
#include "cli/commands/commands.h"
#include "cli/flags/model_flags.h"
#include "cli/flags/prompt_file.h"
#include "files/model_file.h"
#include "models/import/open_model.h"
#include "text/tokenizer/tokenizer.h"

namespace trivet {
namespace {

struct TokenizeFlags {
  ModelFlags model;
  std::string prompt;
  std::string file;
  bool no_bos = false;
  bool no_parse_special = false;
};

/// As in llama-tokenize, a file's last line break counts.
std::string text_to_tokenize(const std::string& path) {
  std::string text = read_whole_prompt_file(path);
  if (text.ends_with('\n'))
    log_info("note: the last line break counts here; run and perplexity leave it out");
  return text;
}

void tokenize(const TokenizeFlags& flags, const std::string& text) {
  const Tokenizer tokenizer(open_model(flags.model.resolve()).metadata);
  std::string list;
  for (const Token token :
       tokenizer.encode(text, {.add_bos = !flags.no_bos, .parse_special = !flags.no_parse_special})) {
    add_to_list(list, std::to_string(token));
  }
  fmt::print("[{}]\n", list);
}

}  // namespace

void add_tokenize_command(CLI::App& app) {
  const auto flags = std::make_shared<TokenizeFlags>();
  CLI::App* command = app.add_subcommand("tokenize", "Print a text's token ids as a JSON list");
  flags->model.add_to(*command);
  CLI::Option* prompt = command->add_option("-p,--prompt", flags->prompt, "The text");
  CLI::Option* file =
      command->add_option("-f,--file", flags->file, "A file that holds the text; - for standard input")
          ->type_name("FILE")
          ->excludes(prompt);
  command->add_flag("--no-bos", flags->no_bos, "Leave out the BOS token that the model asks for");
  command->add_flag("--no-parse-special", flags->no_parse_special,
                    "Read spellings such as <|im_end|> as plain text");
  command->footer("Example:\n  trivet tokenize -m model.gguf -p \"Hello, world\"");
  command->callback([flags, prompt, file] {
    if (prompt->empty() && file->empty()) throw CLI::ValidationError("give the text with -p TEXT or -f FILE");
    tokenize(*flags, file->empty() ? flags->prompt : text_to_tokenize(flags->file));
  });
}

}  // namespace trivet
