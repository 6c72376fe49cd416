#include "models/families/granite/import.h"

#include "files/views/expert_tensors.h"
#include "models/blocks/rope.h"
#include "models/import/huggingface/mamba2.h"
#include "models/import/repairs.h"

namespace trivet::granite {
namespace {

constexpr std::array kOwnModules{
    ModuleName{"mamba.in_proj", "ssm_in"},
    ModuleName{"mamba.conv1d", "ssm_conv1d"},
    ModuleName{"mamba.dt_bias", "ssm_dt.bias"},
    ModuleName{"mamba.A_log", "ssm_a"},
    ModuleName{"mamba.D", "ssm_d"},
    ModuleName{"mamba.norm", "ssm_norm"},
    ModuleName{"mamba.out_proj", "ssm_out"},
    ModuleName{"block_sparse_moe.router.layer", "ffn_gate_inp"},
    ModuleName{"block_sparse_moe.input_linear", "ffn_gate_up_exps"},
    ModuleName{"block_sparse_moe.output_linear", "ffn_down_exps"},
    ModuleName{"shared_mlp.input_linear", "ffn_gate_up_shexp"},
    ModuleName{"shared_mlp.output_linear", "ffn_down_shexp"},
};

void read_scales(const JsonValue& json, HfConfig& config) {
  config.set("embedding_scale", read_positive(json["embedding_multiplier"], 1));
  config.set("attention.scale", read_positive(json["attention_multiplier"], 1));
  config.set("residual_scale", read_positive(json["residual_multiplier"], 1));
  config.set("logit_scale", read_positive(json["logits_scaling"], 1));
}

void read_dense(const JsonValue& json, HfConfig& config) {
  read_scales(json, config);
  read_dense_layers(json, config);
}

void read_moe(const JsonValue& json, HfConfig& config) {
  read_scales(json, config);
  config.set("expert_count", read_size(json["num_local_experts"]));
  config.set("expert_used_count", read_size(json["num_experts_per_tok"]));
  config.set("feed_forward_length", read_size(json["intermediate_size"]));
}

void read_mamba(const JsonValue& json, HfConfig& config) {
  // transformers takes the norm over all groups together, and GGUF over each.
  if (read_size(json["mamba_n_groups"], 1) != 1) json["mamba_n_groups"].reject("but Trivet supports only 1");
  set_mamba_settings(json,
                     {.heads = read_size(json["mamba_n_heads"], 128),
                      .inner_width = read_size(json["mamba_expand"], 2) * config.get("embedding_length"),
                      .groups = 1,
                      .state_size = read_size(json["mamba_d_state"], 256),
                      .conv_width = read_size(json["mamba_d_conv"], 4)},
                     config);
}

/// Without experts, the shared one is the feed-forward network.
void read_hybrid(const JsonValue& json, HfConfig& config) {
  const int64_t shared_width = read_size(json["shared_intermediate_size"], 1024);
  if (json["num_local_experts"].as<int64_t>() > 0) {
    read_moe(json, config);
    config.set("expert_shared_feed_forward_length", shared_width);
  } else {
    read_scales(json, config);
    config.set("feed_forward_length", shared_width);
  }
  const auto has_attention =
      read_layer_types(json["layer_types"], config, {"linear_attention", "full_attention"});
  keep_kv_heads_where(has_attention, 1, config);
  read_mamba(json, config);
  config.set(kRopeFinetunedKey, json["position_embedding_type"].value_or<std::string>("") == "rope");
}

void convert(const HfConfig& config, ModelFile& model) {
  interleave_heads(config, model);
  split_gate_up(model, GateUpOrder::Halves);
}

void convert_hybrid(const HfConfig& config, ModelFile& model) {
  convert(config, model);
  convert_mamba(config, model);
  split_dense_gate_up(model, "ffn_gate_up_shexp.weight", "ffn_gate_shexp.weight", "ffn_up_shexp.weight");
  if (!model.metadata.contains(model.key("expert_count"))) rename_endings(model, "_shexp.weight", ".weight");
}

}  // namespace

std::vector<HfClass> hf_classes() {
  const auto hf_class = [](const HfName& name, std::string_view gguf_name,
                           decltype(HfClass::read_settings) read, decltype(HfClass::convert) change) {
    return HfClass{.text = name,
                   .gguf_name = gguf_name,
                   .modules = {kFfnNormModule, kDenseModules, kOwnModules},
                   .read_settings = read,
                   .convert = change,
                   .defaults = {.context = 2048}};
  };
  return {hf_class({"GraniteForCausalLM", "granite"}, "granite", read_dense, convert),
          hf_class({"GraniteMoeForCausalLM", "granitemoe"}, "granitemoe", read_moe, convert),
          hf_class({"GraniteMoeHybridForCausalLM", "granitemoehybrid"}, "granitehybrid", read_hybrid,
                   convert_hybrid)};
}

}  // namespace trivet::granite
