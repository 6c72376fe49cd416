#include "server/protocols/openai/writer.h"

#include <ctime>
#include <nlohmann/json.hpp>
#include <utility>

#include "server/protocols/common/event_stream.h"
#include "server/protocols/openai/errors.h"
#include "text/json/client_json.h"

namespace trivet {

OpenAiWriter::OpenAiWriter(Names names, const Fields& body, const ServedModel& model, const Job& job)
    : names_(names),
      model_(model.name()),
      id_(random_id()),
      created_(std::time(nullptr)),
      prompt_tokens_(job.prompt.size()),
      streams_(body.flag("stream", false)),
      streams_usage_(body.find("stream_options") != nullptr &&
                     body.object("stream_options").flag("include_usage", false)),
      has_logprobs_(job.top_logprobs.has_value()) {}

void OpenAiWriter::start(Responder& responder) {
  if (streams_) open_event_stream(responder);
}

void OpenAiWriter::write(Responder& responder, const JobOutput& output) {
  bool has_news = has_logprobs_ && output.choice;
  if (has_news) unwritten_tokens_.push_back(*output.choice);
  for (const ReplyEvent& event : output.events) has_news = add(event) || has_news;
  if (streams_ && has_news) send_event(responder, json_text(envelope(take_choices(nullptr), nullptr)));
}

void OpenAiWriter::finish(Responder& responder, const JobEnd& end) {
  if (end.failure) {
    HttpResponse failure = openai_error(Failure::of_reply(end.failure));
    if (!streams_) return responder.respond(std::move(failure));
    send_event(responder, failure.body);
    return responder.close_stream();
  }
  Json choices = take_choices(end.stop == StopReason::EndOfReply ? end_reason() : "length");
  if (!streams_)
    return responder.respond(json_response(*share_json(envelope(std::move(choices), usage(end)))));
  send_event(responder, json_text(envelope(std::move(choices), nullptr)));
  if (streams_usage_) send_event(responder, json_text(envelope(Json::array(), usage(end))));
  send_event(responder, "[DONE]");
  responder.close_stream();
}

Json OpenAiWriter::take_choices(const Json& finish_reason) {
  Json choice{{"index", 0}, {"finish_reason", finish_reason}};
  take_text(choice);
  choice["logprobs"] = has_logprobs_ ? logprobs(std::exchange(unwritten_tokens_, {})) : Json();
  return Json::array({std::move(choice)});
}

Json OpenAiWriter::envelope(Json choices, Json usage) const {
  Json result{{"id", std::string(names_.id_prefix) + id_},
              {"object", streams_ ? names_.chunk : names_.whole},
              {"created", created_},
              {"model", model_}};
  if (!streams_ || streams_usage_) result["usage"] = std::move(usage);
  // Last, since an object copies its members when it grows.
  result["choices"] = std::move(choices);
  return result;
}

Json OpenAiWriter::usage(const JobEnd& end) const {
  return {{"prompt_tokens", prompt_tokens_},
          {"completion_tokens", end.generated_tokens},
          {"total_tokens", prompt_tokens_ + end.generated_tokens},
          {"prompt_tokens_details", {{"cached_tokens", end.cached_tokens}}}};
}

}  // namespace trivet
