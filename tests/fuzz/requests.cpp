#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "files/vocabulary/keys.h"
#include "fuzz/support.h"
#include "fuzz/targets.h"
#include "fuzz/toy_family.h"
#include "server/protocols/anthropic/request.h"
#include "server/protocols/common/embedding_fields.h"
#include "server/protocols/common/generation_fields.h"
#include "server/protocols/common/prompt_fields.h"
#include "server/protocols/llama_server/request.h"
#include "server/protocols/ollama/request.h"
#include "server/protocols/openai/chat_request.h"
#include "server/protocols/openai/responses/request.h"
#include "text/json/client_json.h"
#include "text/strings/utf8.h"

namespace trivet::fuzz {
namespace {

constexpr size_t kPromptLimit = 512;

/// The toy models have no tokens for it, so three others stand in.
InfillFormat toy_infill(const ToyFamily& toy) {
  Metadata metadata = toy.metadata;
  for (int64_t id = 0; const char* role : {"pre", "suf", "mid"})
    metadata.set(std::string("tokenizer.ggml.fim_") + role + "_token_id", id++);
  return {toy.tokenizer, metadata};
}

/// Rendering costs far more than reading, so `pick` chooses one of the readings for it.
void read_as_chats(const ToyFamily& toy, const Fields& body, const Fields& verbatim_body, size_t pick) {
  std::vector<ChatRequest> chats;
  succeeds([&] { chats.push_back(read_openai_chat(verbatim_body)); });
  succeeds([&] { chats.push_back(read_anthropic_request(verbatim_body).chat); });
  succeeds([&] { chats.push_back(read_ollama_chat(verbatim_body)); });
  succeeds([&] { chats.push_back(read_ollama_prompt(body)); });
  // Without either, the Responses API would take the body for a probe.
  if (body.find("input") != nullptr || body.find("instructions") != nullptr)
    succeeds([&] { chats.push_back(read_response_request(body).chat); });
  const Budget budget = small_budget();
  if (!chats.empty()) succeeds([&] { toy.format.prepare(chats[pick % chats.size()]); });
}

void read_as_texts(const ToyFamily& toy, const Fields& body) {
  const auto check = [&](const std::vector<Token>& prompt) {
    require(!prompt.empty() && prompt.size() <= kPromptLimit, "a prompt has tokens, and fits");
    for (const Token token : prompt) require(token >= 0 && token < toy.tokenizer.size(), "its tokens exist");
  };
  succeeds([&] {
    const auto prompts = read_prompts(body, toy.tokenizer, kPromptLimit);
    for (const std::vector<Token>& prompt : prompts) check(prompt);
    require(prompts.size() * read_reply_count(body, prompts.size()) <= kMaxReplies,
            "the replies are bounded");
  });
  succeeds([&] {
    const InfillRequest request = read_infill_request(body);
    check(toy_infill(toy).prompt(request, kPromptLimit));
  });
}

void read_as_embeddings(const ToyFamily& toy, const Fields& body, bool is_encoder) {
  constexpr size_t kTextLimit = 48;
  constexpr size_t kWidth = 8;
  if (body.find("input") == nullptr && body.find("documents") == nullptr) return;
  Metadata metadata = toy.metadata;
  metadata.set(tokenizer_keys::kRerankTemplate, std::string("Q: {query} D: {document}?"));
  const InputFormat format(toy.tokenizer, metadata,
                           {.task = Pooling::Task::Rerank, .is_bidirectional = is_encoder}, kTextLimit);
  const auto check = [&](const std::vector<EncodedText>& texts) {
    for (const EncodedText& text : texts)
      require(!text.tokens.empty() && text.tokens.size() <= kTextLimit, "a text has tokens, and fits");
  };
  succeeds([&] { check(read_embedding_texts(body, "input", format, kWidth)); });
  succeeds([&] { check(read_rerank_pairs(body, format)); });
  succeeds([&] { require(read_dimensions(body, kWidth) <= kWidth, "a vector does not grow"); });
}

void read_as_settings(const ToyFamily& toy, const Fields& body) {
  Job job{.tokenizer = &toy.tokenizer};
  succeeds([&] { read_generation_fields(body, job); });
  succeeds([&] { read_sampler_list(body, job.sampling); });
  succeeds([&] { read_ollama_options(body, job); });
  for (const TokenBias& bias : job.sampling.logit_bias)
    require(bias.token >= 0 && bias.token < toy.tokenizer.size() && bias.bias <= kMaxBias,
            "a bias is usable");
  succeeds([&] { read_line_limits(body); });
  succeeds([&] { read_response_fields(body); });
  succeeds([&] { read_keep_alive(body); });
}

}  // namespace

void request(std::string_view input) {
  const ToyFamily& toy = ToyFamily::take(input);
  const std::string sanitized = sanitize_json_text(input);
  require(valid_utf8_prefix(sanitized) == sanitized.size(), "a sanitized body is UTF-8");
  const SharedJson json = parse_client_json(input);
  require(*json == Json::parse(sanitized), "a body is read as the library reads it");

  const Fields body(*json, "");
  read_as_chats(toy, body, Fields(*parse_client_json(input, "messages"), ""), input.size());
  read_as_texts(toy, body);
  read_as_embeddings(toy, body, input.size() % 2 == 0);
  read_as_settings(toy, body);
}

}  // namespace trivet::fuzz
