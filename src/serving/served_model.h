#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "chat/chat_format.h"
#include "generation/scheduler.h"

namespace trivet {

struct ServingOptions {
  /// What clients call the model.
  std::string name;
  /// These four are defaults for what a request omits. `sampling` is called for each request, as the seed may
  /// be random.
  std::function<SamplerSettings()> sampling;
  int max_tokens = -1;
  std::string reasoning_effort;
  /// A JSON object, or empty.
  std::string template_variables;
  int max_waiting = 0;
  /// May be null.
  Speculator* speculator = nullptr;
};

/// A loaded model, and the scheduler that runs its jobs. Any thread may use it.
class ServedModel {
 public:
  /// The engine and the tokenizer outlive it. Logs a warning if the model's tool calls cannot be read.
  ServedModel(Engine& engine, const Tokenizer& tokenizer, const Metadata& metadata, ServingOptions options);

  const std::string& name() const { return options_.name; }
  /// In seconds since 1970.
  int64_t loaded_at() const { return loaded_at_; }
  const Plan& plan() const { return engine_.plan(); }
  /// The most tokens that one request may have.
  size_t context() const { return engine_.context(); }
  const Tokenizer& tokenizer() const { return tokenizer_; }
  const Scheduler& scheduler() const { return scheduler_; }
  Scheduler& scheduler() { return scheduler_; }

  /// A job with the server's defaults, and no prompt yet.
  Job new_job() const;
  /// Gives the job its prompt, reader and filter. Throws as ChatFormat::prepare does.
  void prepare_chat(ChatRequest request, Job& job) const;

 private:
  const Engine& engine_;
  const Tokenizer& tokenizer_;
  ServingOptions options_;
  ChatFormat chat_format_;
  int64_t loaded_at_;
  /// Last, since its jobs use the rest.
  Scheduler scheduler_;
};

}  // namespace trivet
