#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include "server/protocols/common/whole_calls.h"
#include "server/route.h"

namespace trivet {

enum class OllamaRoute : uint8_t { Chat, Generate };

/// The whole reply to a request that only loads or unloads a model. `reason` says which.
Json ollama_empty_reply(OllamaRoute route, const std::string& model, const char* reason);

/// Writes a reply as one object, or as a stream of them.
class OllamaWriter final : public ReplyWriter {
 public:
  OllamaWriter(OllamaRoute route, const RouteRequest& request, const Job& job);

  void start(Responder& responder) override;
  void write(Responder& responder, const JobOutput& output) override;
  void finish(Responder& responder, const JobEnd& end) override;

 private:
  using Clock = std::chrono::steady_clock;

  /// Moves what has not been sent yet into an object.
  Json take_object();

  OllamaRoute route_;
  const Tokenizer& tokenizer_;
  std::string model_;
  bool streams_;
  bool has_logprobs_;
  size_t prompt_tokens_;
  Clock::time_point arrived_;
  Clock::time_point queued_ = Clock::now();
  WholeCalls whole_calls_;
  int sent_calls_ = 0;
  // What has not been sent yet.
  std::string thinking_;
  std::string content_;
  std::vector<ToolCall> calls_;
  std::vector<Choice> tokens_;
};

}  // namespace trivet
