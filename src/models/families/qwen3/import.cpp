#include "models/families/qwen3/import.h"

#include "models/import/huggingface/config.h"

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

}  // namespace

std::vector<HfClass> hf_classes() {
  return {{.text = {"Qwen3ForCausalLM", "qwen3"},
           .gguf_name = "qwen3",
           .modules = {kHeadNormModules, kFfnNormModule, kDenseModules},
           .read_settings = read_dense_layers,
           .defaults = {.head_size = 128}},
          {.text = {"Qwen3MoeForCausalLM", "qwen3_moe"},
           .gguf_name = "qwen3moe",
           .modules = {kHeadNormModules, kFfnNormModule, kExpertModules},
           .read_settings = read_moe_settings,
           .convert = convert_experts}};
}

}  // namespace trivet::qwen3
