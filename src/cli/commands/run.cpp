#include <fmt/core.h>

#include <memory>
#include <optional>

#include "cli/commands/commands.h"
#include "cli/flags/draft_flags.h"
#include "cli/flags/engine_flags.h"
#include "cli/flags/prompt_file.h"
#include "cli/flags/sampling_flags.h"
#include "cli/terminal/chat.h"
#include "engine/fit.h"

namespace trivet {
namespace {

struct RunFlags {
  EngineFlags engine;
  SamplingFlags sampling;
  DraftFlags draft;
  std::optional<std::string> prompt;
  std::optional<std::string> prompt_file;
  std::optional<std::string> system_prompt;
  bool raw = false;
  int max_tokens = -1;
};

std::optional<ChatTemplate> chat_template(const RunFlags& flags, const Metadata& metadata) {
  if (flags.raw) return std::nullopt;
  std::optional<ChatTemplate> format = ChatTemplate::of(metadata);
  if (format) return format;
  if (!flags.prompt || flags.system_prompt) {
    throw Error(
        "the model has no chat template; use an instruction-tuned model, or complete a text with -no-cnv -p "
        "TEXT");
  }
  log_info("note: the model has no chat template, so it continues the prompt as plain text");
  return std::nullopt;
}

void run(RunFlags& flags) {
  if (flags.prompt_file) flags.prompt = read_prompt_file(*flags.prompt_file);
  if (flags.raw && !flags.prompt)
    throw CLI::ValidationError("-no-cnv needs a text to continue, from -p or -f");
  const Model model = flags.engine.open_model();
  const Metadata& metadata = model.file().metadata;
  const Tokenizer tokenizer(metadata);
  const std::optional<ChatTemplate> format = chat_template(flags, metadata);

  std::vector<ChatMessage> messages;
  if (flags.system_prompt) messages.push_back({"system", *flags.system_prompt});
  std::vector<Token> prompt;
  if (flags.prompt) {
    messages.push_back({"user", *flags.prompt});
    prompt = format ? format->encode(tokenizer, messages) : tokenizer.encode(*flags.prompt);
    // Before the weights load, so that the refusal comes at once.
    check_prompt_fits(prompt.size(), longest_context(model, flags.engine.options()));
  }

  Hardware hardware = flags.engine.hardware();
  const std::unique_ptr<Speculator> speculator = flags.draft.load(model, flags.engine, hardware);
  const std::unique_ptr<Engine> engine = flags.engine.load(model, hardware);
  Generator generator(*engine, flags.sampling.settings(metadata), speculator.get());
  Speaker speaker(generator, tokenizer, flags.max_tokens,
                  format ? Speaker::Mode::Reply : Speaker::Mode::Completion);
  if (flags.prompt) {
    speaker.speak(prompt);
  } else {
    chat(speaker, tokenizer, *format, messages);
  }
}

CLI::Option* add_text(CLI::App& command, const char* names, std::optional<std::string>& text,
                      const char* help) {
  return command.add_option_function<std::string>(
      names, [&text](const std::string& given) { text = given; }, help);
}

}  // namespace

void add_run_command(CLI::App& app) {
  const auto flags = std::make_shared<RunFlags>();
  CLI::App* command = app.add_subcommand("run", "Answer a prompt, or chat");
  CLI::Option* prompt = add_text(*command, "-p,--prompt", flags->prompt, "Answer this, and exit");
  add_text(*command, "-f,--file", flags->prompt_file, "Take the prompt from a file; - is standard input")
      ->type_name("FILE")
      ->excludes(prompt);
  CLI::Option* system =
      add_text(*command, "--sys,--system-prompt", flags->system_prompt, "The system message");
  command->add_flag("--no-cnv,--no-conversation", flags->raw, "Continue the prompt, with no chat template")
      ->excludes(system);
  command->add_option("-n,--n-predict", flags->max_tokens, "The most tokens in a reply (default: no limit)");
  flags->engine.add_to(*command);
  flags->sampling.add_to(*command);
  flags->draft.add_to(*command);
  command->footer(
      "With neither -p nor -f, it chats.\n\n"
      "Example:\n  trivet run -hf HuggingFaceTB/SmolLM2-135M-Instruct -p \"Why is the sky blue?\"");
  command->callback([flags] { run(*flags); });
}

}  // namespace trivet
