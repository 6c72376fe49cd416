#include <nlohmann/json.hpp>
#include <utility>

#include "chat/prompt/prompt_limit.h"
#include "server/protocols/common/jobs.h"
#include "server/protocols/common/unsupported.h"
#include "server/protocols/openai/logprobs.h"
#include "server/protocols/openai/routes.h"
#include "server/protocols/openai/writer.h"
#include "server/protocols/tokens.h"

namespace trivet {
namespace {

class TextWriter final : public OpenAiWriter {
 public:
  TextWriter(const Fields& body, const ServedModel& model, const Job& job)
      : OpenAiWriter({"cmpl-", "text_completion", "text_completion"}, body, model, job),
        tokenizer_(model.tokenizer()) {}

 private:
  bool add(const ReplyEvent& event) override {
    text_ += event.text;
    return !event.text.empty();
  }

  void take_text(Json& choice) override { choice["text"] = std::exchange(text_, ""); }

  Json logprobs(std::span<const Choice> tokens) override {
    return text_logprobs(tokenizer_, tokens, text_offset_);
  }

  const Tokenizer& tokenizer_;
  std::string text_;
  size_t text_offset_ = 0;
};

std::vector<Token> read_prompt(const Fields& body, const ServedModel& model) {
  const Json* prompt = &body.required("prompt");
  if (prompt->is_array() && !prompt->empty() && !prompt->front().is_number()) {
    if (prompt->size() > 1) body.refuse("prompt", "holds several prompts; send a request for each");
    prompt = &prompt->front();
  }
  if (prompt->is_string())
    return encode_prompt(model.tokenizer(), prompt->get_ref<const std::string&>(), model.context());
  if (!prompt->is_array()) body.refuse("prompt", "must be a string or a list of token ids");
  if (prompt->size() > model.context()) throw PromptTooLong(prompt->size(), model.context());
  return read_token_ids(body, "prompt", *prompt, model.tokenizer());
}

}  // namespace

RouteAnswer post_openai_text(const RouteRequest& request) {
  const Fields body = request.body();
  Job job = read_job(body, request);
  refuse_chat_fields(body);
  job.top_logprobs = body.integer("logprobs", 0, kMaxLogprobs);
  job.prompt = read_prompt(body, request.model);
  job.reader = plain_reader(request.model.tokenizer());
  auto writer = std::make_shared<TextWriter>(body, request.model, job);
  request.submit(std::move(job), std::move(writer));
  return std::nullopt;
}

}  // namespace trivet
