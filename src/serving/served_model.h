#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "chat/chat_format.h"
#include "chat/prompt/infill.h"
#include "generation/scheduler.h"
#include "serving/embedding/embedder.h"
#include "serving/image_links.h"

namespace trivet {

struct ServingOptions {
  /// What clients call the model.
  std::string name;
  /// These six are defaults for what a request omits. `sampling` is called for each request, as the seed may
  /// be random.
  std::function<SamplerSettings()> sampling;
  int max_tokens = -1;
  int reasoning_budget = -1;
  std::string reasoning_effort;
  /// A JSON object, or empty.
  std::string template_variables;
  /// For a chat's answer. May be null.
  std::shared_ptr<const Json> answer_schema;
  int max_waiting = 0;
  /// These two may be null. The prompt cache needs EngineOptions::exports_cache.
  Speculator* speculator = nullptr;
  PromptCache* prompt_cache = nullptr;
  ImageLinks image_links;
  /// Set if the model is an embedder or a reranker. It then runs the engine, and there is no scheduler.
  Embedder* embedder = nullptr;
};

/// A loaded model, and the scheduler that runs its jobs. Any thread may use it.
class ServedModel {
 public:
  /// Its arguments outlive it. Logs a warning if the model's tool calls cannot be read.
  ServedModel(Engine& engine, const Tokenizer& tokenizer, const Metadata& metadata, ServingOptions options);

  const std::string& name() const { return options_.name; }
  const Plan& plan() const { return engine_.plan(); }
  /// The most tokens that one request may have.
  size_t context() const { return engine_.context(); }
  const Tokenizer& tokenizer() const { return tokenizer_; }
  const Metadata& metadata() const { return metadata_; }
  bool has_chat_template() const { return chat_format_.has_template(); }
  bool takes_images() const { return chat_format_.takes_images(); }
  const InfillFormat& infill() const { return infill_; }
  /// These two throw if the model is of another kind, and say what it is for.
  Scheduler& scheduler();
  Embedder& embedder(Pooling::Task task) const;
  ServingStats stats() const;
  /// Why the engine stopped working, if it has.
  std::optional<std::string> failure() const;

  /// A job with the server's defaults, and no prompt yet.
  Job new_job() const;
  /// Gives the job its prompt, reader and filter. Throws as ChatFormat::prepare does.
  void prepare_chat(ChatRequest request, Job& job) const;
  /// Likewise for so many replies. The prompt must fit the context, unless the request sets another limit.
  PreparedReplies prepare_replies(ChatRequest request, size_t count) const;
  /// As ChatFormat::prepare_raw.
  PromptWithTiles prepare_raw(ChatRequest request) const;

 private:
  [[noreturn]] void refuse_other_kind(std::string_view wanted) const;

  const Engine& engine_;
  const Tokenizer& tokenizer_;
  const Metadata& metadata_;
  ServingOptions options_;
  ChatFormat chat_format_;
  InfillFormat infill_;
  /// Last, since its jobs use the rest.
  std::optional<Scheduler> scheduler_;
};

}  // namespace trivet
