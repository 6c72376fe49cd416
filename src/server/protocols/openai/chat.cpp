#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <utility>

#include "server/protocols/common/jobs.h"
#include "server/protocols/openai/chat_request.h"
#include "server/protocols/openai/logprobs.h"
#include "server/protocols/openai/routes.h"
#include "server/protocols/openai/writer.h"

namespace trivet {
namespace {

class ChatWriter final : public OpenAiWriter {
 public:
  ChatWriter(const Fields& body, const ServedModel& model, const Job& job)
      : OpenAiWriter({"chatcmpl-", "chat.completion", "chat.completion.chunk"}, body, model, job),
        tokenizer_(model.tokenizer()) {}

 private:
  using Kind = ReplyEvent::Kind;

  /// A call, or in a stream some more of one. Only its first part has the name.
  struct CallPart {
    int index;
    std::string name;
    std::string arguments;
  };

  bool add(const ReplyEvent& event) override {
    switch (event.kind) {
      case Kind::Reasoning:
        reasoning_ += event.text;
        break;
      case Kind::Answer:
        content_ += event.text;
        break;
      case Kind::CallStart:
        // The name is held until arguments come. If the call is then abandoned, a client with only its name
        // would run it without arguments.
        held_name_ = event.text;
        return false;
      case Kind::CallArguments:
        add_arguments(event.text);
        break;
      case Kind::CallEnd:
        ++calls_;
        has_whole_call_ = true;
        break;
      case Kind::CallAbandoned:
        abandon_call();
        content_ += event.text;
        break;
    }
    return !event.text.empty();
  }

  void add_arguments(const std::string& text) {
    if (text.empty()) return;
    if (parts_.empty() || parts_.back().index != calls_)
      parts_.push_back({calls_, std::exchange(held_name_, "")});
    parts_.back().arguments += text;
  }

  void abandon_call() {
    bool is_unsent = !std::exchange(held_name_, "").empty();
    if (!parts_.empty() && parts_.back().index == calls_) {
      is_unsent = !parts_.back().name.empty();
      parts_.pop_back();
    }
    if (is_unsent) return;
    ++calls_;
    has_sent_broken_call_ = true;
  }

  void take_text(Json& choice) override {
    Json message = Json::object();
    // These fields go in a complete message, and in the first chunk of a stream.
    if (!std::exchange(has_sent_role_, true))
      message = {
          {"role", "assistant"}, {"content", parts_.empty() ? Json("") : Json()}, {"refusal", nullptr}};
    if (!content_.empty()) message["content"] = std::exchange(content_, "");
    if (!reasoning_.empty()) message["reasoning_content"] = std::exchange(reasoning_, "");
    for (const CallPart& part : std::exchange(parts_, {})) message["tool_calls"].push_back(call_json(part));
    choice[streams() ? "delta" : "message"] = std::move(message);
  }

  Json call_json(const CallPart& part) const {
    Json call = Json::object();
    if (streams()) call["index"] = part.index;
    if (!part.name.empty()) {
      call["id"] = fmt::format("call_{}_{}", id(), part.index);
      call["type"] = "function";
      call["function"]["name"] = part.name;
    }
    call["function"]["arguments"] = part.arguments;
    return call;
  }

  Json logprobs(std::span<const Choice> tokens) override { return chat_logprobs(tokenizer_, tokens); }

  const char* end_reason() const override {
    return has_whole_call_ && !has_sent_broken_call_ ? "tool_calls" : "stop";
  }

  const Tokenizer& tokenizer_;
  // What has not been sent yet.
  std::string reasoning_;
  std::string content_;
  std::vector<CallPart> parts_;
  std::string held_name_;
  /// The index of the call that is being written.
  int calls_ = 0;
  bool has_sent_role_ = false;
  bool has_whole_call_ = false;
  bool has_sent_broken_call_ = false;
};

std::optional<int> read_chat_logprobs(const Fields& body) {
  const auto count = static_cast<int>(body.integer("top_logprobs", 0, kMaxLogprobs).value_or(0));
  if (body.flag("logprobs", false)) return count;
  if (count > 0) body.refuse("top_logprobs", "needs 'logprobs' to be true");
  return std::nullopt;
}

}  // namespace

RouteAnswer post_openai_chat(const RouteRequest& request) {
  const Fields body = request.body();
  Job job = read_job(body, request);
  job.top_logprobs = read_chat_logprobs(body);
  request.model.prepare_chat(read_openai_chat(body), job);
  if (job.ignores_end && job.filter != nullptr)
    body.refuse("ignore_eos", "cannot be set for a reply in a fixed format");
  auto writer = std::make_shared<ChatWriter>(body, request.model, job);
  request.submit(std::move(job), std::move(writer));
  return std::nullopt;
}

}  // namespace trivet
