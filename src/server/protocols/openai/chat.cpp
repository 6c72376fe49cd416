#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <utility>

#include "server/protocols/common/event_stream.h"
#include "server/protocols/common/generation_fields.h"
#include "server/protocols/common/jobs.h"
#include "server/protocols/common/logprobs.h"
#include "server/protocols/common/unsupported.h"
#include "server/protocols/openai/chat_request.h"
#include "server/protocols/openai/routes.h"
#include "server/protocols/openai/writer.h"

namespace trivet {
namespace {

constexpr OpenAiWriter::Form kChatForm{"chatcmpl-", "chat.completion", "chat.completion.chunk",
                                       R"({"delta": {}})"};

class ChatChoice final : public OpenAiChoice {
 public:
  ChatChoice(const Tokenizer& tokenizer, bool streams, bool has_logprobs)
      : tokenizer_(tokenizer), streams_(streams), has_logprobs_(has_logprobs) {}

  bool add(const JobOutput& output) override {
    if (has_logprobs_ && output.choice) tokens_.push_back(*output.choice);
    bool has_news = !tokens_.empty();
    for (const ReplyEvent& event : output.events) has_news = add_event(event) || has_news;
    return has_news;
  }

  const char* end(const JobEnd& /*end*/) override {
    return has_whole_call_ && !has_sent_broken_call_ ? "tool_calls" : "stop";
  }

  void take(Json& choice) override {
    choice[streams_ ? "delta" : "message"] = take_message();
    Json& logprobs = choice["logprobs"];
    if (!has_logprobs_) return;
    logprobs["refusal"] = nullptr;
    logprobs["content"] = list_logprobs(tokenizer_, std::exchange(tokens_, {}));
  }

 private:
  using Kind = ReplyEvent::Kind;

  /// A call, or in a stream some more of one. Only its first part has the name.
  struct CallPart {
    int index;
    std::string name;
    std::string arguments;
  };

  bool add_event(const ReplyEvent& event) {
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

  Json take_message() {
    Json message = Json::object();
    // These fields go in a complete message, and in the first chunk of a stream.
    if (!std::exchange(has_sent_role_, true))
      message = {
          {"role", "assistant"}, {"content", parts_.empty() ? Json("") : Json()}, {"refusal", nullptr}};
    if (!content_.empty()) message["content"] = std::exchange(content_, "");
    if (!reasoning_.empty()) message["reasoning_content"] = std::exchange(reasoning_, "");
    for (const CallPart& part : std::exchange(parts_, {})) message["tool_calls"].push_back(call_json(part));
    return message;
  }

  Json call_json(const CallPart& part) const {
    Json call = Json::object();
    if (streams_) call["index"] = part.index;
    if (!part.name.empty()) {
      call["id"] = fmt::format("call_{}_{}", id_, part.index);
      call["type"] = "function";
      call["function"]["name"] = part.name;
    }
    call["function"]["arguments"] = part.arguments;
    return call;
  }

  const Tokenizer& tokenizer_;
  bool streams_;
  bool has_logprobs_;
  std::string id_ = random_id();
  // What has not been sent yet.
  std::string reasoning_;
  std::string content_;
  std::vector<CallPart> parts_;
  std::vector<Choice> tokens_;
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
  refuse_fields(body, R"({"echo": [false], "suffix": [], "n_probs": [0]})", "is not supported in a chat");
  const std::optional<int> top_logprobs = read_chat_logprobs(body);
  JobGroup group = read_chat_jobs(request, read_openai_chat(body), read_reply_count(body, /*prompts=*/1));
  group.settings.top_logprobs = top_logprobs;
  std::vector<std::unique_ptr<OpenAiChoice>> choices(group.replies.size());
  for (auto& choice : choices) {
    choice = std::make_unique<ChatChoice>(request.model.tokenizer(), body.flag("stream", false),
                                          top_logprobs.has_value());
  }
  auto writer = std::make_shared<OpenAiWriter>(kChatForm, request, group, std::move(choices));
  submit_group(request, std::move(group), std::move(writer));
  return std::nullopt;
}

}  // namespace trivet
