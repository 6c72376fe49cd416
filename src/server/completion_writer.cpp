#include "server/completion_writer.h"

#include <fmt/core.h>

#include <ctime>
#include <nlohmann/json.hpp>
#include <random>
#include <utility>

#include "server/logprobs.h"
#include "server/responses.h"

namespace trivet {
namespace {

std::string random_id() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}{:08x}", random(), random(), random());
}

}  // namespace

CompletionWriter::CompletionWriter(const Tokenizer& tokenizer, std::string model, RequestSettings settings,
                                   int prompt_tokens)
    : tokenizer_(tokenizer),
      model_(std::move(model)),
      settings_(std::move(settings)),
      prompt_tokens_(prompt_tokens),
      id_(random_id()),
      created_(std::time(nullptr)) {}

void CompletionWriter::write(Responder& responder, const Output& output) {
  send_event(responder, json_text(envelope(Json::array({choice(output, nullptr)}), nullptr)));
}

void CompletionWriter::finish(Responder& responder, const Output& output, const JobEnd& end) {
  if (end.failure) {
    HttpResponse failure = error_response(500, end.error());
    if (!has_opened_) return responder.respond(std::move(failure));
    send_event(responder, failure.body);
    return responder.close_stream();
  }
  const bool has_calls = calls_ > 0 || !output.reply.calls.empty();
  const char* const reason = end.stop != StopReason::EndOfReply ? "length"
                             : has_calls                        ? "tool_calls"
                                                                : "stop";
  if (!settings_.streams)
    return responder.respond(json_response(envelope(Json::array({choice(output, reason)}), usage(end))));
  if (!output.empty()) write(responder, output);
  send_event(responder, json_text(envelope(Json::array({choice({}, reason)}), nullptr)));
  if (settings_.streams_usage) send_event(responder, json_text(envelope(Json::array(), usage(end))));
  send_event(responder, "[DONE]");
  responder.close_stream();
}

void CompletionWriter::send_event(Responder& responder, std::string_view data) {
  if (!std::exchange(has_opened_, true)) {
    // The second header keeps a proxy from holding events back.
    responder.open_stream(
        {200, "text/event-stream", "", {{"Cache-Control", "no-cache"}, {"X-Accel-Buffering", "no"}}});
  }
  responder.write(fmt::format("data: {}\n\n", data));
}

Json CompletionWriter::envelope(Json choices, Json used) const {
  const char* const chat_object = settings_.streams ? "chat.completion.chunk" : "chat.completion";
  Json result{{"id", (settings_.is_chat ? "chatcmpl-" : "cmpl-") + id_},
              {"object", settings_.is_chat ? chat_object : "text_completion"},
              {"created", created_},
              {"model", model_},
              {"choices", std::move(choices)}};
  if (!settings_.streams || settings_.streams_usage) result["usage"] = std::move(used);
  return result;
}

Json CompletionWriter::choice(const Output& output, const Json& finish_reason) {
  Json result{{"index", 0}};
  if (settings_.is_chat) {
    result[settings_.streams ? "delta" : "message"] = message(output.reply);
  } else {
    result["text"] = output.reply.answer;
  }
  result["logprobs"] = !settings_.top_logprobs ? Json()
                       : settings_.is_chat     ? chat_logprobs(tokenizer_, output.choices)
                                               : text_logprobs(tokenizer_, output.choices, text_offset_);
  result["finish_reason"] = finish_reason;
  return result;
}

Json CompletionWriter::message(const Reply& reply) {
  Json result = Json::object();
  // A whole message has these, and so has a stream's first part of one.
  if (!has_opened_)
    result = {
        {"role", "assistant"}, {"content", reply.calls.empty() ? Json("") : Json()}, {"refusal", nullptr}};
  if (!reply.answer.empty()) result["content"] = reply.answer;
  if (!reply.reasoning.empty()) result["reasoning_content"] = reply.reasoning;
  for (const auto& [name, arguments] : reply.calls) {
    Json call{{"id", fmt::format("call_{}_{}", id_, calls_)},
              {"type", "function"},
              {"function", {{"name", name}, {"arguments", arguments}}}};
    if (settings_.streams) call["index"] = calls_;
    result["tool_calls"].push_back(std::move(call));
    ++calls_;
  }
  return result;
}

Json CompletionWriter::usage(const JobEnd& end) const {
  return {{"prompt_tokens", prompt_tokens_},
          {"completion_tokens", end.generated_tokens},
          {"total_tokens", prompt_tokens_ + end.generated_tokens},
          {"prompt_tokens_details", {{"cached_tokens", end.cached_tokens}}}};
}

}  // namespace trivet
