#include "server/protocols/anthropic/writer.h"

#include <utility>

#include "chat/prompt/past_arguments.h"
#include "server/protocols/anthropic/errors.h"
#include "server/protocols/common/event_stream.h"
#include "text/json/client_json.h"

namespace trivet {
namespace {

/// Clients send reasoning back only if it has a signature. Nothing checks this one.
constexpr const char* kThinkingSignature = "unsigned";

}  // namespace

AnthropicWriter::AnthropicWriter(const RouteRequest& request, const Job& job)
    : streams_(request.body().flag("stream", false)),
      prompt_tokens_(std::ssize(job.prompt)),
      message_{{"id", "msg_" + random_id()}, {"type", "message"},
               {"role", "assistant"},        {"model", request.model.name()},
               {"stop_reason", nullptr},     {"stop_sequence", nullptr},
               {"usage", usage({})},         {"content", Json::array()}} {}

void AnthropicWriter::start(Responder& responder) {
  if (streams_) open_event_stream(responder, named_event({{"type", "ping"}}));
  send(responder, {{"type", "message_start"}, {"message", message_}});
}

void AnthropicWriter::open_text(Responder& responder, Text kind) {
  open_block(responder, kind == Text::Answer
                            ? Json{{"type", "text"}, {"text", ""}}
                            : Json{{"type", "thinking"}, {"thinking", ""}, {"signature", ""}});
}

void AnthropicWriter::add_text(Responder& responder, Text kind, const std::string& more) {
  const std::string key = kind == Text::Answer ? "text" : "thinking";
  send_of_block(responder, "content_block_delta", {{"delta", {{"type", key + "_delta"}, {key, more}}}});
}

void AnthropicWriter::close_text(Responder& responder, Text kind, const std::string& whole) {
  Json& block = message_["content"].back();
  block[kind == Text::Answer ? "text" : "thinking"] = whole;
  if (kind == Text::Reasoning) {
    block["signature"] = kThinkingSignature;
    send_of_block(responder, "content_block_delta",
                  {{"delta", {{"type", "signature_delta"}, {"signature", kThinkingSignature}}}});
  }
  send_of_block(responder, "content_block_stop");
}

void AnthropicWriter::add_call(Responder& responder, const ToolCall& call) {
  Json& block = open_block(
      responder,
      {{"type", "tool_use"}, {"id", "toolu_" + random_id()}, {"name", call.name}, {"input", Json::object()}});
  block["input"] = arguments_json(call.arguments);
  send_of_block(
      responder, "content_block_delta",
      {{"delta", {{"type", "input_json_delta"}, {"partial_json", arguments_object(call.arguments)}}}});
  send_of_block(responder, "content_block_stop");
}

void AnthropicWriter::finish(Responder& responder, const JobEnd& end) {
  if (end.failure) {
    HttpResponse error = anthropic_error(Failure::of_reply(end.failure));
    if (!streams_) return responder.respond(std::move(error));
    send(responder, parse_json(error.body));
    return responder.close_stream();
  }
  close_last_block(responder);
  const bool has_stop_string = !end.stop_string.empty() && !has_calls();
  const Json outcome{{"stop_reason", has_stop_string ? "stop_sequence" : stop_reason(end)},
                     {"stop_sequence", has_stop_string ? Json(end.stop_string) : Json()}};
  if (!streams_) {
    message_.update(outcome);
    message_["usage"] = usage(end);
    return responder.respond({200, "application/json", verbatim_json_text(message_)});
  }
  send(responder, {{"type", "message_delta"}, {"delta", outcome}, {"usage", usage(end)}});
  send(responder, {{"type", "message_stop"}});
  responder.close_stream();
}

const char* AnthropicWriter::stop_reason(const JobEnd& end) const {
  if (end.stop == StopReason::EndOfReply) return has_calls() ? "tool_use" : "end_turn";
  return end.stop == StopReason::ContextFull ? "model_context_window_exceeded" : "max_tokens";
}

/// Clients add the three kinds of input to get the prompt's size.
Json AnthropicWriter::usage(const JobEnd& end) const {
  return {{"input_tokens", prompt_tokens_ - end.cached_tokens},
          {"cache_read_input_tokens", end.cached_tokens},
          {"cache_creation_input_tokens", 0},
          {"output_tokens", end.generated_tokens}};
}

Json& AnthropicWriter::open_block(Responder& responder, Json block) {
  Json& opened = message_["content"].emplace_back(std::move(block));
  send_of_block(responder, "content_block_start", {{"content_block", opened}});
  return opened;
}

void AnthropicWriter::send_of_block(Responder& responder, const char* type, const Json& members) {
  Json event{{"type", type}, {"index", message_["content"].size() - 1}};
  event.update(members);
  send(responder, event);
}

void AnthropicWriter::send(Responder& responder, const Json& event) const {
  if (streams_) responder.write(named_event(event));
}

}  // namespace trivet
