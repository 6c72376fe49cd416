#include "models/families/qwen3/import.h"

#include <algorithm>

#include "base/ascii.h"
#include "base/fail.h"
#include "files/views/tensor_views.h"
#include "files/vocabulary/keys.h"
#include "models/import/huggingface/config.h"
#include "models/settings/hyperparameters.h"
#include "models/settings/pooling_keys.h"

namespace trivet::qwen3 {
namespace {

void read_moe_settings(const JsonValue& json, HfConfig& config) {
  constexpr std::string_view kComplaint = "but Trivet needs experts in every layer";
  if (json["decoder_sparse_step"].value_or<int64_t>(1) != 1) json["decoder_sparse_step"].reject(kComplaint);
  if (!json["mlp_only_layers"].items().empty()) json["mlp_only_layers"].reject(kComplaint);
  config.set("expert_weights_norm", json["norm_topk_prob"].value_or(false));
  require_layer_types(json, {"full_attention"});
  read_experts(json, "moe_intermediate_size", config);
}

/// The prompt on which Qwen3-Reranker was trained, with its default instruction.
constexpr std::string_view kRerankPrompt =
    "<|im_start|>system\nJudge whether the Document meets the requirements based on the Query and the "
    "Instruct "
    "provided. Note that the answer can only be \"yes\" or \"no\".<|im_end|>\n<|im_start|>user\n<Instruct>: "
    "Given a "
    "web search query, retrieve relevant passages that answer the query\n<Query>: {query}\n<Document>: "
    "{document}<|im_end|>\n<|im_start|>assistant\n<think>\n\n</think>\n\n";

/// Qwen3-Reranker's config.json is a chat model's. Its name tells it apart, or else a module of
/// sentence-transformers.
bool is_reranker(const ModelFile& model) {
  if (ascii_lower(model.metadata.get<std::string>("general.name")).find("qwen3-reranker") !=
      std::string::npos)
    return true;
  const std::filesystem::path modules = model.path / "modules.json";
  return exists(modules) &&
         std::ranges::any_of(JsonValue::read(modules).items(), [](const JsonValue& module) {
           return module["type"].as<std::string>().ends_with(".LogitScore");
         });
}

void mark_reranker(const HfConfig& /*config*/, ModelFile& model) {
  if (is_reranker(model)) model.metadata.set(model.key(kPoolingKey), static_cast<int64_t>(PoolingType::Rank));
}

/// Of the output matrix, a reranker keeps the rows for its two answers.
void add_ranking_head(ModelFile& model) {
  if (!is_reranker(model)) return;
  const std::vector<std::string> answers{"yes", "no"};
  const auto& tokens = model.metadata.get<std::vector<std::string>>(tokenizer_keys::kTokens);
  const Tensor* untied = model.find("output.weight");
  if (untied == nullptr &&
      !JsonValue::read(model.path / "config.json")["tie_word_embeddings"].value_or(false))
    fail("{} has no 'lm_head.weight', which a reranker needs; download it again", model.path.string());
  const Tensor output = untied != nullptr ? *untied : model.tensor(kEmbeddingTensor);
  std::vector<int64_t> ids;
  for (const std::string& answer : answers) {
    if (ids.emplace_back(std::ranges::find(tokens, answer) - tokens.begin()) >=
        std::min(output.rows(), std::ssize(tokens)))
      fail("the reranker in {} has no token '{}'; download it again", model.path.string(), answer);
  }
  std::erase_if(model.tensors, [](const Tensor& tensor) { return tensor.name == "output.weight"; });
  model.tensors.push_back(
      renamed(pick_rows(output, {output.columns(), 2}, [ids](int64_t row) { return ids[row]; }),
              fmt::format("{}.weight", kRankingHead)));
  model.metadata.set(model.key(kLabelsKey), answers);
  model.metadata.set(tokenizer_keys::kRerankTemplate, std::string(kRerankPrompt));
}

HfClass dense_class(std::string_view name) {
  return {.text = {name, "qwen3"},
          .gguf_name = "qwen3",
          .modules = {kHeadNormModules, kFfnNormModule, kDenseModules},
          .read_settings = read_dense_layers,
          .convert = mark_reranker,
          .defaults = {.head_size = 128},
          .can_pool = true,
          .finish = add_ranking_head};
}

}  // namespace

std::vector<HfClass> hf_classes() {
  return {dense_class("Qwen3ForCausalLM"),
          dense_class("Qwen3Model"),
          {.text = {"Qwen3MoeForCausalLM", "qwen3_moe"},
           .gguf_name = "qwen3moe",
           .modules = {kHeadNormModules, kFfnNormModule, kExpertModules},
           .read_settings = read_moe_settings,
           .convert = convert_experts}};
}

}  // namespace trivet::qwen3
