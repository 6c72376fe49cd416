#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <utility>

#include "server/protocols/common/jobs.h"
#include "server/protocols/common/logprobs.h"
#include "server/protocols/common/prompt_fields.h"
#include "server/protocols/common/unsupported.h"
#include "server/protocols/openai/routes.h"
#include "server/protocols/openai/text_choice.h"

namespace trivet {
namespace {

constexpr OpenAiWriter::Form kTextForm{"cmpl-", "text_completion", "text_completion", R"({"text": ""})"};

/// With `suffix`, the prompt is the text before a gap.
std::vector<Token> read_prompt_with_suffix(const Fields& body, const ServedModel& model) {
  const std::vector<const Json*> entries = prompt_entries(body);
  if (entries.size() > 1 || !entries.front()->is_string())
    body.refuse("suffix", "needs one prompt, as a string");
  if (body.flag("echo", false)) body.refuse("suffix", "cannot be combined with 'echo'");
  if (!model.infill().is_supported()) body.refuse("suffix", "needs a model that was trained to fill in code");
  return model.infill().prompt({entries.front()->get<std::string>(), body.text("suffix")}, model.context());
}

/// A prompt is read once, but its echo is written out for each reply, on the thread that serves all clients.
void check_echo_size(const Fields& body, const JobGroup& group) {
  size_t tokens = 0;
  for (const std::vector<Token>& prompt : group.prompts) tokens += prompt.size();
  if (tokens * group.replies_per_prompt() * (1 + group.settings.top_logprobs.value_or(0)) >
      kMaxRequestTokens) {
    body.refuse("echo",
                fmt::format("would list more than {} tokens; lower 'n' or 'logprobs', or send fewer prompts",
                            kMaxRequestTokens));
  }
}

std::vector<std::unique_ptr<OpenAiChoice>> make_text_choices(const Fields& body, const JobGroup& group) {
  const Tokenizer& tokenizer = *group.settings.tokenizer;
  const std::vector<const Json*> entries = prompt_entries(body);
  std::vector<std::unique_ptr<OpenAiChoice>> choices;
  for (size_t i = 0; i < entries.size(); ++i) {
    const std::vector<Token>& prompt = group.prompts[i];
    std::shared_ptr<EchoedPrompt> echo;
    if (body.flag("echo", false)) {
      echo = std::make_shared<EchoedPrompt>(
          EchoedPrompt{entries[i]->is_string() ? entries[i]->get<std::string>()
                                               : tokenizer.decode(prompt, {.spell_special = true}),
                       {Choice{prompt.front()}}});
    }
    while (choices.size() < (i + 1) * group.replies_per_prompt())
      choices.push_back(
          std::make_unique<TextChoice>(tokenizer, group.settings.top_logprobs.has_value(), echo));
  }
  return choices;
}

}  // namespace

RouteAnswer post_openai_text(const RouteRequest& request) {
  const Fields body = request.body();
  const ServedModel& model = request.model;
  refuse_chat_fields(body);
  refuse_fields(body, R"({"n_probs": [0]})", "needs /completion; here it is 'logprobs'");
  JobGroup group = read_text_jobs(request, asks_for_something(body, "suffix")
                                               ? std::vector(1, read_prompt_with_suffix(body, model))
                                               : read_prompts(body, model.tokenizer(), model.context()));
  group.settings.top_logprobs = body.integer("logprobs", 0, kMaxLogprobs);
  group.settings.scores_prompt = group.settings.top_logprobs && body.flag("echo", false);
  if (body.flag("echo", false)) check_echo_size(body, group);
  auto writer = std::make_shared<OpenAiWriter>(kTextForm, request, group, make_text_choices(body, group));
  submit_group(request, std::move(group), std::move(writer));
  return std::nullopt;
}

}  // namespace trivet
