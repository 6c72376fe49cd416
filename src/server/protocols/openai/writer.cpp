#include "server/protocols/openai/writer.h"

#include <algorithm>
#include <ctime>
#include <nlohmann/json.hpp>
#include <utility>

#include "server/protocols/common/event_stream.h"
#include "server/protocols/openai/errors.h"
#include "text/json/client_json.h"

namespace trivet {

OpenAiWriter::OpenAiWriter(Form form, const RouteRequest& request, const JobGroup& group,
                           std::vector<std::unique_ptr<OpenAiChoice>> choices)
    : form_(form),
      model_(request.model.name()),
      id_(std::string(form.id_prefix) + random_id()),
      created_(std::time(nullptr)),
      streams_(request.body().flag("stream", false)),
      streams_usage_(request.body().find("stream_options") != nullptr &&
                     request.body().object("stream_options").flag("include_usage", false)),
      streams_progress_(streams_ && request.body().flag("return_progress", false)),
      replies_per_prompt_(group.replies_per_prompt()),
      choices_(std::move(choices)),
      finish_reasons_(choices_.size()),
      progress_(choices_.size()) {
  for (const std::vector<Token>& prompt : group.prompts) prompt_tokens_ += std::ssize(prompt);
}

void OpenAiWriter::start(Responder& responder) {
  if (streams_) open_event_stream(responder);
}

void OpenAiWriter::progress(Responder& responder, size_t index, const PromptProgress& progress) {
  if (!streams_progress_) return;
  Json choice = parse_json(form_.empty_choice);
  choice.update({{"index", index}, {"finish_reason", nullptr}, {"logprobs", nullptr}});
  Json chunk = envelope(Json::array({std::move(choice)}), /*is_last=*/false);
  chunk["prompt_progress"] = progress_[index].json(progress);
  send_event(responder, json_text(chunk));
}

void OpenAiWriter::score(size_t index, const Choice& prompt_token) { choices_[index]->score(prompt_token); }

void OpenAiWriter::write(Responder& responder, size_t index, const JobOutput& output) {
  if (choices_[index]->add(output) && streams_)
    send_event(responder, json_text(envelope(Json::array({take_choice(index)}), /*is_last=*/false)));
}

void OpenAiWriter::end_reply(Responder& responder, size_t index, const JobEnd& end) {
  if (index % replies_per_prompt_ == 0) cached_tokens_ += end.cached_tokens;
  generated_tokens_ += end.generated_tokens;
  timings_.add(end);
  const char* const reason = choices_[index]->end(end);
  finish_reasons_[index] = end.stop == StopReason::EndOfReply ? reason : "length";
  if (!streams_) return;
  const bool is_last = !streams_usage_ && std::ranges::count(finish_reasons_, nullptr) == 0;
  send_event(responder, json_text(envelope(Json::array({take_choice(index)}), is_last)));
}

void OpenAiWriter::finish(Responder& responder) {
  Json choices = Json::array();
  if (!streams_) {
    for (size_t index = 0; index < choices_.size(); ++index) choices.push_back(take_choice(index));
    return responder.respond(json_response(*share_json(envelope(std::move(choices), /*is_last=*/true))));
  }
  if (streams_usage_) send_event(responder, json_text(envelope(std::move(choices), /*is_last=*/true)));
  send_event(responder, "[DONE]");
  responder.close_stream();
}

void OpenAiWriter::fail(Responder& responder, const Failure& failure) {
  fail_reply(responder, streams_, openai_error(failure));
}

Json OpenAiWriter::take_choice(size_t index) {
  const char* const reason = finish_reasons_[index];
  Json choice{{"index", index}, {"finish_reason", reason != nullptr ? Json(reason) : Json()}};
  choices_[index]->take(choice);
  return choice;
}

Json OpenAiWriter::envelope(Json choices, bool is_last) const {
  Json result{{"id", id_},
              {"object", streams_ ? form_.chunk : form_.whole},
              {"created", created_},
              {"model", model_}};
  if (!streams_ || streams_usage_) {
    result["usage"] = is_last ? Json{{"prompt_tokens", prompt_tokens_},
                                     {"completion_tokens", generated_tokens_},
                                     {"total_tokens", prompt_tokens_ + generated_tokens_},
                                     {"prompt_tokens_details", {{"cached_tokens", cached_tokens_}}}}
                              : Json();
  }
  if (is_last) result["timings"] = timings_.json();
  // Last, since an object copies its members when it grows.
  result["choices"] = std::move(choices);
  return result;
}

}  // namespace trivet
