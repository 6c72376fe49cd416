// Qwen3-MoE's folders.
#include "files/views/expert_tensors.h"
#include "models/huggingface/config.h"

namespace trivet {

void read_qwen3_moe_settings(const JsonValue& json, HfConfig& config) {
  constexpr std::string_view kComplaint = "but Trivet needs experts in every layer";
  if (json["decoder_sparse_step"].value_or<int64_t>(1) != 1) json["decoder_sparse_step"].reject(kComplaint);
  if (!json["mlp_only_layers"].items().empty()) json["mlp_only_layers"].reject(kComplaint);
  config.set("expert_weights_norm", json["norm_topk_prob"].value_or(false));
  require_layer_types(json, {"full_attention"});
  read_experts(json, "moe_intermediate_size", config);
}

void convert_qwen3_moe(const HfConfig& config, ModelFile& model) {
  stack_experts(model, config.get("expert_count"));
  split_gate_up(model, GateUpOrder::Halves);
}

}  // namespace trivet
