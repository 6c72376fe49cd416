#include "server/protocols/ollama/writer.h"

#include <nlohmann/json.hpp>
#include <utility>

#include "server/protocols/common/event_stream.h"
#include "server/protocols/common/logprobs.h"
#include "server/protocols/ollama/wire.h"

namespace trivet {
namespace {

Json ollama_object(OllamaRoute route, const std::string& model, std::string text) {
  Json object{
      {"model", model}, {"created_at", rfc3339_time(std::chrono::system_clock::now())}, {"done", false}};
  if (route == OllamaRoute::Generate) {
    object["response"] = std::move(text);
  } else {
    object["message"] = {{"role", "assistant"}, {"content", std::move(text)}};
  }
  return object;
}

int64_t in_nanoseconds(std::chrono::duration<double> time) {
  return std::chrono::duration_cast<std::chrono::nanoseconds>(time).count();
}

}  // namespace

Json ollama_empty_reply(OllamaRoute route, const std::string& model, const char* reason) {
  Json object = ollama_object(route, model, "");
  object["done"] = true;
  object["done_reason"] = reason;
  return object;
}

OllamaWriter::OllamaWriter(OllamaRoute route, const RouteRequest& request, const Job& job)
    : route_(route),
      tokenizer_(request.model.tokenizer()),
      model_(request.model.name()),
      streams_(request.body().flag("stream", true)),
      has_logprobs_(job.top_logprobs.has_value()),
      prompt_tokens_(job.prompt.size()),
      arrived_(request.http.arrived) {}

void OllamaWriter::start(Responder& responder) {
  if (streams_) open_line_stream(responder);
}

void OllamaWriter::write(Responder& responder, const JobOutput& output) {
  using Kind = ReplyEvent::Kind;
  if (has_logprobs_ && output.choice) tokens_.push_back(*output.choice);
  for (const ReplyEvent& event : output.events) {
    if (event.kind == Kind::Reasoning) thinking_ += event.text;
    if (event.kind == Kind::Answer || event.kind == Kind::CallAbandoned) content_ += event.text;
    if (std::optional<ToolCall> call = whole_calls_.add(event)) calls_.push_back(*std::move(call));
  }
  const bool has_news = !thinking_.empty() || !content_.empty() || !calls_.empty();
  if (streams_ && has_news) send_line(responder, take_object());
}

void OllamaWriter::finish(Responder& responder, const JobEnd& end) {
  Json last;
  int status = 200;
  if (end.failure) {
    const Failure failure = Failure::of_reply(end.failure);
    status = failure.status;
    last["error"] = failure.message;
  } else {
    using Seconds = std::chrono::duration<double>;
    last = take_object();
    last["done"] = true;
    last["done_reason"] = end.stop == StopReason::EndOfReply ? "stop" : "length";
    last["total_duration"] = in_nanoseconds(Clock::now() - arrived_);
    last["load_duration"] = in_nanoseconds(queued_ - arrived_);
    last["prompt_eval_count"] = prompt_tokens_;
    last["prompt_eval_duration"] = in_nanoseconds(Seconds(end.prompt_seconds));
    last["eval_count"] = end.generated_tokens;
    last["eval_duration"] = in_nanoseconds(Seconds(end.decode_seconds));
  }
  if (!streams_) return responder.respond({status, "application/json", verbatim_json_text(last)});
  send_line(responder, last);
  responder.close_stream();
}

Json OllamaWriter::take_object() {
  Json object = ollama_object(route_, model_, std::exchange(content_, ""));
  Json& message = route_ == OllamaRoute::Chat ? object["message"] : object;
  if (!thinking_.empty()) message["thinking"] = std::exchange(thinking_, "");
  for (const ToolCall& call : std::exchange(calls_, {})) {
    const Json function{
        {"index", sent_calls_++}, {"name", call.name}, {"arguments", arguments_json(call.arguments)}};
    message["tool_calls"].push_back({{"id", "call_" + random_id()}, {"function", function}});
  }
  if (!tokens_.empty()) object["logprobs"] = list_logprobs(tokenizer_, std::exchange(tokens_, {}));
  return object;
}

}  // namespace trivet
