#include "server/protocols/openai/responses/writer.h"

#include <fmt/format.h>

#include <ctime>
#include <utility>

#include "chat/prompt/past_arguments.h"
#include "server/protocols/common/event_stream.h"
#include "server/protocols/openai/errors.h"

namespace trivet {

/// Where a kind of text stands in its item, and what its events are called.
struct ResponseWriter::TextForm {
  /// The item's list of parts, which also names the events' index.
  const char* list;
  const char* part_type;
  const char* part_event;
  const char* text_event;

  bool is_answer() const { return std::string_view(part_type) == "output_text"; }

  Json part(const std::string& text) const {
    Json made{{"type", part_type}, {"text", text}};
    if (is_answer()) made.update({{"annotations", Json::array()}, {"logprobs", Json::array()}});
    return made;
  }
};

namespace {

/// A response repeats the settings of its request.
Json new_response(const RouteRequest& request, const Job& job) {
  Json response{{"id", "resp_" + random_id()},
                {"object", "response"},
                {"created_at", std::time(nullptr)},
                {"model", request.model.name()},
                {"status", "in_progress"},
                {"error", nullptr},
                {"incomplete_details", nullptr},
                {"usage", nullptr},
                {"store", false},
                {"temperature", decimal_json(job.sampling.temperature)},
                {"top_p", decimal_json(job.sampling.top_p)},
                {"max_output_tokens", job.max_tokens >= 0 ? Json(job.max_tokens) : Json()}};
  const Json defaults{{"instructions", nullptr},
                      {"metadata", Json::object()},
                      {"parallel_tool_calls", true},
                      {"reasoning", nullptr},
                      {"text", {{"format", {{"type", "text"}}}}},
                      {"tool_choice", "auto"},
                      {"tools", Json::array()}};
  for (const auto& [key, fallback] : defaults.items()) {
    const Json* given = request.body().find(key);
    response[key] = given != nullptr && !given->empty() ? *given : fallback;
  }
  response["output"] = Json::array();
  return response;
}

}  // namespace

ResponseWriter::ResponseWriter(const RouteRequest& request, const Job& job, ResponseTools tools,
                               bool wants_summary)
    : streams_(request.body().flag("stream", false)),
      wants_summary_(wants_summary),
      prompt_tokens_(job.prompt.size()),
      tools_(std::move(tools)),
      response_(new_response(request, job)) {}

void ResponseWriter::start(Responder& responder) {
  if (!streams_) return;
  const std::string created = numbered_event("created", {{"response", response_}});
  const std::string in_progress = numbered_event("in_progress", {{"response", response_}});
  // Codex's idle timer counts only events, so the ping repeats one.
  open_event_stream(responder, in_progress);
  responder.write(created + in_progress);
}

const ResponseWriter::TextForm& ResponseWriter::form_of(Text kind) const {
  static constexpr TextForm kAnswer{"content", "output_text", "content_part", "output_text"};
  static constexpr TextForm kReasoning{"content", "reasoning_text", "content_part", "reasoning_text"};
  static constexpr TextForm kSummary{"summary", "summary_text", "reasoning_summary_part",
                                     "reasoning_summary_text"};
  return kind == Text::Answer ? kAnswer : wants_summary_ ? kSummary : kReasoning;
}

void ResponseWriter::open_text(Responder& responder, Text kind) {
  Json item = kind == Text::Answer
                  ? Json{{"type", "message"}, {"id", "msg_" + random_id()}, {"role", "assistant"}}
                  : Json{{"type", "reasoning"}, {"id", "rs_" + random_id()}, {"summary", Json::array()}};
  const TextForm& form = form_of(kind);
  item[form.list] = Json::array();
  open_item(responder, std::move(item));
  send_of_text(responder, kind, fmt::format("{}.added", form.part_event), {{"part", form.part("")}});
}

void ResponseWriter::add_text(Responder& responder, Text kind, const std::string& more) {
  send_of_text(responder, kind, fmt::format("{}.delta", form_of(kind).text_event), {{"delta", more}});
}

void ResponseWriter::close_text(Responder& responder, Text kind, const std::string& whole) {
  const TextForm& form = form_of(kind);
  send_of_text(responder, kind, fmt::format("{}.done", form.text_event), {{"text", whole}});
  send_of_text(responder, kind, fmt::format("{}.done", form.part_event), {{"part", form.part(whole)}});
  response_["output"].back()[form.list].push_back(form.part(whole));
  close_item(responder, is_cut_short_ ? "incomplete" : "completed");
}

void ResponseWriter::add_call(Responder& responder, const ToolCall& call) {
  const auto [name, name_space, kind] = tools_.origin_of(call.name);
  if (kind == ResponseTools::Kind::Search) return add_search(responder, call);
  const bool is_custom = kind == ResponseTools::Kind::Custom;
  const std::string type = is_custom ? "custom_tool_call" : "function_call";
  const std::string key = is_custom ? "input" : "arguments";
  const std::string text = is_custom ? ResponseTools::custom_input(call.arguments) : call.arguments;
  Json item{{"type", type},
            {"id", (is_custom ? "ctc_" : "fc_") + random_id()},
            {"call_id", "call_" + random_id()},
            {"name", name}};
  if (!name_space.empty()) item["namespace"] = name_space;
  item[key] = "";
  open_item(responder, std::move(item));
  send_of_item(responder, fmt::format("{}_{}.delta", type, key), {{"delta", text}});
  send_of_item(responder, fmt::format("{}_{}.done", type, key), {{"name", name}, {key, text}});
  response_["output"].back()[key] = text;
  close_item(responder, "completed");
}

void ResponseWriter::add_search(Responder& responder, const ToolCall& call) {
  open_item(responder, {{"type", "tool_search_call"},
                        {"id", "tsc_" + random_id()},
                        {"call_id", "call_" + random_id()},
                        {"execution", "client"},
                        {"arguments", parse_json(arguments_object(call.arguments))}});
  close_item(responder, "completed");
}

void ResponseWriter::finish(Responder& responder, const JobEnd& end) {
  if (end.failure) return fail(responder, Failure::of_reply(end.failure));
  is_cut_short_ = end.stop != StopReason::EndOfReply;
  close_last_block(responder);
  const std::string_view status = is_cut_short_ ? "incomplete" : "completed";
  response_["status"] = status;
  if (is_cut_short_) response_["incomplete_details"] = {{"reason", "max_output_tokens"}};
  response_["usage"] = {
      {"input_tokens", prompt_tokens_},
      {"input_tokens_details", {{"cached_tokens", end.cached_tokens}, {"cache_write_tokens", 0}}},
      {"output_tokens", end.generated_tokens},
      {"output_tokens_details", {{"reasoning_tokens", reasoning_tokens()}}},
      {"total_tokens", prompt_tokens_ + end.generated_tokens}};
  if (!streams_) return responder.respond(json_response(response_));
  send(responder, status, {{"response", std::move(response_)}});
  responder.close_stream();
}

void ResponseWriter::fail(Responder& responder, const Failure& failure) {
  if (!streams_) return responder.respond(openai_error(failure));
  const Json error{{"code", "server_error"}, {"message", failure.message}, {"param", nullptr}};
  // OpenAI's libraries raise an exception only for a member "error", and Codex reads only the second event.
  Json event{{"type", "error"}, {"sequence_number", events_++}, {"error", error}};
  event.update(error);
  responder.write(named_event(event));
  response_.update({{"status", "failed"}, {"error", error}});
  send(responder, "failed", {{"response", std::move(response_)}});
  responder.close_stream();
}

void ResponseWriter::open_item(Responder& responder, Json item) {
  item["status"] = "in_progress";
  Json& output = response_["output"];
  send(responder, "output_item.added", {{"output_index", output.size()}, {"item", item}});
  output.push_back(std::move(item));
}

void ResponseWriter::close_item(Responder& responder, std::string_view status) {
  Json& output = response_["output"];
  output.back()["status"] = status;
  send(responder, "output_item.done", {{"output_index", output.size() - 1}, {"item", output.back()}});
}

void ResponseWriter::send_of_item(Responder& responder, std::string_view type, Json event) {
  const Json& output = response_["output"];
  event.update({{"item_id", output.back()["id"]}, {"output_index", output.size() - 1}});
  send(responder, type, std::move(event));
}

void ResponseWriter::send_of_text(Responder& responder, Text kind, std::string_view type, Json event) {
  event[fmt::format("{}_index", form_of(kind).list)] = 0;
  if (type.starts_with("output_text")) event["logprobs"] = Json::array();
  send_of_item(responder, type, std::move(event));
}

std::string ResponseWriter::numbered_event(std::string_view type, Json event) {
  event.update({{"type", fmt::format("response.{}", type)}, {"sequence_number", events_++}});
  return named_event(event);
}

void ResponseWriter::send(Responder& responder, std::string_view type, Json event) {
  if (streams_) responder.write(numbered_event(type, std::move(event)));
}

}  // namespace trivet
