#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/fail.h"
#include "base/os/terminal.h"
#include "cli/chat/chat_loop.h"
#include "cli/commands/commands.h"
#include "cli/flags/draft_flags.h"
#include "cli/flags/engine_flags.h"
#include "cli/flags/image_flags.h"
#include "cli/flags/prompt_file.h"
#include "cli/flags/prompt_flags.h"
#include "cli/flags/sampling_flags.h"
#include "cli/flags/schema_flags.h"
#include "cli/flags/single_dash.h"
#include "cli/flags/template_flags.h"
#include "cli/terminal/line_editor.h"
#include "cli/terminal/piped_input.h"
#include "engine/plan/fit.h"

namespace trivet {
namespace {

struct RunFlags {
  EngineFlags engine;
  SamplingFlags sampling;
  DraftFlags draft;
  PromptFlags texts;
  TemplateFlags chat_template;
  ReplySettings reply;
  std::shared_ptr<const Json> answer_schema;
  std::vector<std::string> images;
  bool raw = false;
  bool keeps_chatting = false;
  bool single_turn = false;

  bool chats() const { return !raw && !single_turn && (keeps_chatting || !texts.has_prompt()); }
};

/// What every request starts with.
ChatRequest opening_request(const RunFlags& flags) {
  ChatRequest request;
  if (const std::optional<std::string> system = flags.texts.read_system_message())
    request.messages.push_back({.role = Role::System, .content = *system});
  request.answer_schema = flags.answer_schema;
  request.answer_schema_field = "--json-schema";
  request.reasoning_effort = flags.chat_template.reasoning_effort();
  request.variables = flags.chat_template.variables();
  return request;
}

void require_chat_template(const Metadata& metadata) {
  if (ChatTemplate::of(metadata)) return;
  fail(
      "the model has no chat template; use an instruction-tuned model, or complete a text with -no-cnv -p "
      "TEXT");
}

/// Loads the weights, and gives `use` a ReplyPrinter for them.
template <class Use>
void with_printer(RunFlags& flags, Model& model, const Tokenizer& tokenizer, const Use& use) {
  Hardware hardware = flags.engine.hardware();
  const std::unique_ptr<Speculator> speculator = flags.draft.load(model, flags.engine, hardware);
  const std::unique_ptr<Engine> engine = flags.engine.load(model, hardware);
  Batcher batcher(*engine, speculator.get());
  flags.reply.sampling = flags.sampling.settings(model.file().metadata);
  flags.reply.is_chat = flags.chats();
  // The template is told too, but some models reason whatever it says.
  flags.reply.allows_reasoning = flags.chat_template.reasons().value_or(true);
  if (const int budget = flags.chat_template.reasoning_budget(); budget > 0)
    flags.reply.reasoning_budget = budget;
  ReplyPrinter printer(batcher, tokenizer, flags.reply);
  use(printer);
}

std::string read_only_prompt(const RunFlags& flags) {
  if (std::optional<std::string> prompt = flags.texts.read_prompt(/*takes_input=*/true))
    return *std::move(prompt);
  if (flags.single_turn && is_terminal(stdin))
    return LineEditor().read_message().value_or(UserMessage()).text;
  throw CLI::ValidationError(flags.raw ? "-no-cnv" : "-st", "needs a text, from -p, -f or standard input");
}

void answer_once(RunFlags& flags) {
  ChatRequest request = opening_request(flags);
  const std::string prompt = read_only_prompt(flags);
  Message question{.role = Role::User};
  for (const std::string& path : flags.images) add_image(question, {read_image_file(path)});
  append_paragraph(question.content, prompt, "\n");
  if (flags.images.empty()) flags.engine.tower().is_wanted = false;
  Model model = flags.engine.open_model(flags.chat_template.source());
  const Metadata& metadata = model.file().metadata;
  const Tokenizer tokenizer(metadata);

  // The prompt is made before the weights load, so that one that is too long is refused at once.
  request.max_prompt_tokens = static_cast<size_t>(context_limit(model, flags.engine.options()));
  if (!request.messages.empty() || request.answer_schema || !flags.images.empty())
    require_chat_template(metadata);
  std::optional<ChatFormat> format;
  PreparedChat prepared;
  if (!flags.raw && ChatTemplate::of(metadata)) {
    request.messages.push_back(std::move(question));
    prepared =
        format.emplace(tokenizer, metadata, flags.images.empty() ? nullptr : &required_image_format(model))
            .prepare(request);
    prepared.reader = format->dialect().reader(prepared.prompt);
  } else {
    if (!flags.raw)
      log_info("note: the model has no chat template, so it continues the prompt as plain text");
    prepared = {encode_prompt(tokenizer, prompt, request.max_prompt_tokens), plain_reader(tokenizer)};
  }
  flags.engine.options().one_reply =
      OneReply{static_cast<int>(prepared.prompt.size()), flags.reply.max_tokens};
  with_printer(flags, model, tokenizer,
               [&](ReplyPrinter& printer) { printer.print_reply(std::move(prepared)); });
}

void run_chat(RunFlags& flags) {
  ChatRequest opening = opening_request(flags);
  std::optional<std::string> first_message = flags.texts.read_prompt(/*takes_input=*/false);
  // The editor starts before the model loads, as the user may type or paste meanwhile.
  std::unique_ptr<ChatInput> input;
  if (is_terminal(stdin)) {
    input = std::make_unique<LineEditor>();
  } else {
    input = std::make_unique<PipedInput>(kMaxPromptBytes);
  }

  Model model = flags.engine.open_model(flags.chat_template.source());
  const Metadata& metadata = model.file().metadata;
  const Tokenizer tokenizer(metadata);
  require_chat_template(metadata);
  if (!flags.images.empty()) required_image_format(model);
  with_printer(flags, model, tokenizer, [&](ReplyPrinter& printer) {
    const ChatFormat format(tokenizer, metadata, printer.image_format());
    Chat chat(*input, printer, format, std::move(opening));
    for (const std::string& path : flags.images) chat.attach_image(path);
    run_chat_loop(chat, *input, std::move(first_message), /*trusts_pipe=*/flags.keeps_chatting);
  });
}

}  // namespace

void add_run_command(CLI::App& app) {
  const auto flags = std::make_shared<RunFlags>();
  CLI::App* command = app.add_subcommand("run", "Answer a prompt, or chat");
  flags->texts.add_to(*command);
  command->add_option("--image", flags->images, "Show the model a PNG, JPEG or WebP file; may be repeated")
      ->type_name("FILE")
      ->allow_extra_args(false);
  command->add_flag("-i,--cnv,--conversation,--interactive", flags->keeps_chatting)->group(kNotInHelp);
  command->add_flag("--st,--single-turn", flags->single_turn)->group(kNotInHelp);
  add_schema_flags(*command, flags->answer_schema);
  command->add_flag("--no-cnv,--no-conversation", flags->raw, "Continue the prompt, with no chat template")
      ->excludes("--sys", "--sysf", "--cnv", "--json-schema", "--jf", "--image");
  command->add_option("-n,--n-predict", flags->reply.max_tokens,
                      "The most tokens in a reply (default: no limit)");
  command->add_option("-r,--reverse-prompt", flags->reply.stop_strings)
      ->allow_extra_args(false)
      ->group(kNotInHelp);
  flags->chat_template.add_to(*command);
  flags->engine.add_to(*command);
  flags->engine.add_tower_flags_to(*command);
  flags->sampling.add_to(*command);
  flags->draft.add_to(*command);
  command->footer(
      "Piped input goes before -p and -f. With neither of them, it chats.\n\n"
      "Example:\n  trivet run -hf HuggingFaceTB/SmolLM2-135M-Instruct -p \"Why is the sky blue?\"");
  command->callback([flags] { (flags->chats() ? run_chat : answer_once)(*flags); });
}

}  // namespace trivet
