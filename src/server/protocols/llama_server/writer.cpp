#include "server/protocols/llama_server/writer.h"

#include <algorithm>
#include <utility>

#include "server/protocols/common/event_stream.h"
#include "server/protocols/common/logprobs.h"
#include "server/protocols/llama_server/errors.h"
#include "server/protocols/llama_server/request.h"

namespace trivet {
namespace {

/// The member at a path such as "timings/prompt_n", or null.
const Json* member_at(const Json& object, std::string_view path) {
  const size_t slash = path.find('/');
  const auto member = object.find(std::string(path.substr(0, slash)));
  if (member == object.end()) return nullptr;
  return slash == std::string_view::npos ? &*member : member_at(*member, path.substr(slash + 1));
}

}  // namespace

LlamaServerWriter::LlamaServerWriter(const RouteRequest& request, const JobGroup& group)
    : tokenizer_(request.model.tokenizer()),
      model_(request.model.name()),
      streams_(request.body().flag("stream", false)),
      streams_progress_(streams_ && request.body().flag("return_progress", false)),
      returns_tokens_(streams_ || request.body().flag("return_tokens", false)),
      has_logprobs_(group.settings.top_logprobs.has_value()),
      wanted_fields_(read_response_fields(request.body())),
      completions_(group.replies.size()) {
  for (size_t index = 0; index < completions_.size(); ++index)
    completions_[index].prompt_tokens = group.prompts[index / group.replies_per_prompt()].size();
}

void LlamaServerWriter::start(Responder& responder) {
  if (streams_) open_event_stream(responder);
}

void LlamaServerWriter::progress(Responder& responder, size_t index, const PromptProgress& progress) {
  if (!streams_progress_) return;
  Json part = take_part(index);
  part["prompt_progress"] = completions_[index].progress.json(progress);
  send_event(responder, json_text(part));
}

void LlamaServerWriter::write(Responder& responder, size_t index, const JobOutput& output) {
  Completion& completion = completions_[index];
  for (const ReplyEvent& event : output.events) completion.text += event.text;
  if (output.choice) {
    completion.tokens.push_back(*output.choice);
    ++completion.generated_tokens;
  }
  if (streams_) send_event(responder, json_text(take_part(index)));
}

void LlamaServerWriter::end_reply(Responder& responder, size_t index, const JobEnd& end) {
  Timings timings;
  timings.add(end);
  const char* const ending = end.stop_string.empty() ? "eos" : "word";
  Json result = take_part(index);
  result.update(
      {{"stop", true},
       {"model", model_},
       {"stop_type", end.stop == StopReason::EndOfReply ? ending : "limit"},
       {"stopping_word", end.stop_string},
       {"truncated", end.stop == StopReason::ContextFull},
       {"tokens_predicted", end.generated_tokens},
       // The last token of a reply is never evaluated.
       {"tokens_cached", end.cached_tokens + end.prompt_tokens + std::max(end.generated_tokens - 1, 0)},
       {"timings", timings.json()}});
  result = with_wanted_fields(std::move(result));
  if (streams_) return send_event(responder, json_text(result));
  completions_[index].result = std::move(result);
}

void LlamaServerWriter::finish(Responder& responder) {
  if (streams_) return responder.close_stream();
  Json results = Json::array();
  for (Completion& completion : completions_) results.push_back(std::move(completion.result));
  responder.respond(json_response(results.size() == 1 ? results.front() : results));
}

void LlamaServerWriter::fail(Responder& responder, const Failure& failure) {
  fail_reply(responder, streams_, llama_server_error(failure));
}

Json LlamaServerWriter::take_part(size_t index) {
  Completion& completion = completions_[index];
  const std::vector<Choice> tokens = std::exchange(completion.tokens, {});
  Json part{{"index", index},
            {"content", std::exchange(completion.text, "")},
            {"tokens", Json::array()},
            {"stop", false},
            {"tokens_evaluated", completion.prompt_tokens},
            {"tokens_predicted", completion.generated_tokens}};
  for (size_t i = 0; returns_tokens_ && i < tokens.size(); ++i) part["tokens"].push_back(tokens[i].token);
  if (has_logprobs_) part["completion_probabilities"] = list_logprobs(tokenizer_, tokens);
  return part;
}

Json LlamaServerWriter::with_wanted_fields(Json result) const {
  if (wanted_fields_.empty()) return result;
  Json wanted = Json::object();
  for (const std::string& path : wanted_fields_) {
    if (const Json* member = member_at(result, path)) wanted[path] = *member;
  }
  return wanted;
}

}  // namespace trivet
