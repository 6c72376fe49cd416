#include "serving/served_model.h"

#include <nlohmann/json.hpp>
#include <utility>

#include "base/fail.h"
#include "base/log.h"
#include "base/printable.h"

namespace trivet {
namespace {

/// The request's settings override the server's, even where one uses `reasoning_effort` and the other a
/// template variable.
void add_chat_defaults(ChatRequest& request, const ServingOptions& options) {
  if (request.answer_schema == nullptr && options.answer_schema != nullptr) {
    request.answer_schema = options.answer_schema;
    request.answer_schema_field = "--json-schema";
  }
  const bool has_effort = !request.reasoning_effort.empty();
  if (!has_effort) request.reasoning_effort = options.reasoning_effort;
  if (options.template_variables.empty()) return;
  Json variables = parse_json(options.template_variables);
  if (has_effort) {
    variables.erase("reasoning_effort");
    variables.erase("enable_thinking");
  }
  if (!request.variables.empty()) variables.update(parse_json(request.variables));
  request.variables = json_text(variables);
}

}  // namespace

ServedModel::ServedModel(Engine& engine, const Tokenizer& tokenizer, const Metadata& metadata,
                         ServingOptions options)
    : engine_(engine),
      tokenizer_(tokenizer),
      metadata_(metadata),
      options_(std::move(options)),
      chat_format_(tokenizer, metadata, engine.image_format()),
      infill_(tokenizer, metadata) {
  if (options_.embedder != nullptr) return;
  scheduler_.emplace(engine, options_.max_waiting, options_.speculator, options_.prompt_cache);
  if (const std::string warning = chat_format_.dialect().warning(); !warning.empty()) log_warning(warning);
}

void ServedModel::refuse_other_kind(std::string_view wanted) const {
  const Embedder* embedder = options_.embedder;
  const bool reranks = embedder != nullptr && embedder->task() == Pooling::Task::Rerank;
  fail(
      "the model '{}' {}, and this route needs {}; 'trivet serve' without a model serves all local ones by "
      "name",
      printable(name()),
      embedder == nullptr ? "generates text"
      : reranks           ? "is a reranker"
                          : "is an embedder",
      wanted);
}

Scheduler& ServedModel::scheduler() {
  if (!scheduler_) refuse_other_kind("one that generates text");
  return *scheduler_;
}

Embedder& ServedModel::embedder(Pooling::Task task) const {
  if (options_.embedder == nullptr || options_.embedder->task() != task)
    refuse_other_kind(task == Pooling::Task::Embed ? "an embedder" : "a reranker");
  return *options_.embedder;
}

ServingStats ServedModel::stats() const {
  return scheduler_ ? scheduler_->stats() : options_.embedder->stats();
}

std::optional<std::string> ServedModel::failure() const {
  return scheduler_ ? scheduler_->failure() : options_.embedder->failure();
}

Job ServedModel::new_job() const {
  Job job{.max_tokens = options_.max_tokens, .sampling = options_.sampling(), .tokenizer = &tokenizer_};
  job.reasoning_budget = options_.reasoning_budget;
  return job;
}

void ServedModel::prepare_chat(ChatRequest request, Job& job) const {
  PreparedReplies prepared = prepare_replies(std::move(request), 1);
  job.prompt = std::move(prepared.prompt);
  job.tiles = std::move(prepared.tiles);
  job.reader = std::move(prepared.replies.front().reader);
  job.filter = std::move(prepared.replies.front().filter);
}

PreparedReplies ServedModel::prepare_replies(ChatRequest request, size_t count) const {
  if (!scheduler_) refuse_other_kind("one that generates text");
  add_chat_defaults(request, options_);
  if (request.max_prompt_tokens == SIZE_MAX) request.max_prompt_tokens = context();
  request.fetch_image = [this](const std::string& url) { return options_.image_links.fetch(url); };
  return chat_format_.prepare_replies(request, count);
}

PromptWithTiles ServedModel::prepare_raw(ChatRequest request) const {
  request.max_prompt_tokens = context();
  return chat_format_.prepare_raw(request);
}

}  // namespace trivet
