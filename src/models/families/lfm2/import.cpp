#include "models/families/lfm2/import.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "models/import/huggingface/mamba2.h"

namespace trivet::lfm2 {
namespace {

constexpr std::array kOwnTopModules{ModuleName{"model.embedding_norm", "token_embd_norm"}};

constexpr std::array kOwnModules{
    ModuleName{"operator_norm", "attn_norm"},
    ModuleName{"ffn_norm", "ffn_norm"},
    ModuleName{"conv.in_proj", "shortconv.in_proj"},
    ModuleName{"conv.conv", "shortconv.conv"},
    ModuleName{"conv.out_proj", "shortconv.out_proj"},
    ModuleName{"self_attn.q_layernorm", "attn_q_norm"},
    ModuleName{"self_attn.k_layernorm", "attn_k_norm"},
    ModuleName{"self_attn.out_proj", "attn_output"},
    ModuleName{"feed_forward.w1", "ffn_gate"},
    ModuleName{"feed_forward.w3", "ffn_up"},
    ModuleName{"feed_forward.w2", "ffn_down"},
    ModuleName{"feed_forward.gate", "ffn_gate_inp"},
    ModuleName{"feed_forward.expert_bias", "exp_probs_b.bias"},
    ModuleName{"feed_forward.experts.#.w1", "ffn_gate_exps"},
    ModuleName{"feed_forward.experts.#.w3", "ffn_up_exps"},
    ModuleName{"feed_forward.experts.#.w2", "ffn_down_exps"},
};

/// config.json lists the layers' types, or the numbers of those with attention.
std::vector<int64_t> read_attention_layers(const JsonValue& json, const HfConfig& config) {
  if (json["layer_types"] || !json["full_attn_idxs"])
    return read_layer_types(json["layer_types"], config, {"conv", "full_attention"});
  // Far beyond any real model.
  constexpr int64_t kMostLayers = 4096;
  if (config.layers > kMostLayers) json["num_hidden_layers"].reject("which is too many");
  std::vector<int64_t> has_attention(config.layers);
  for (const JsonValue& number : json["full_attn_idxs"].items()) {
    const auto layer = number.as<int64_t>();
    if (layer < 0 || layer >= config.layers) number.reject("but the model has no such layer");
    has_attention[layer] = 1;
  }
  return has_attention;
}

void read_mixers(const JsonValue& json, HfConfig& config) {
  keep_kv_heads_where(read_attention_layers(json, config), 1, config);
  config.set("shortconv.l_cache", read_size(json["conv_L_cache"], 3));
}

/// As in Llama's first code, the stated width may be cut to two thirds, scaled, and rounded up.
int64_t read_inner_width(const JsonValue& json) {
  const int64_t stated = read_size(json[json["block_ff_dim"] ? "block_ff_dim" : "intermediate_size"]);
  if (!json["block_auto_adjust_ff_dim"].value_or(true)) return stated;
  const int64_t cut = 2 * stated / 3;
  const JsonValue multiplier = json["block_ffn_dim_multiplier"];
  if (!multiplier && !multiplier.is_absent()) return cut;
  const double scaled = std::min(read_positive(multiplier, 1) * static_cast<double>(cut), double{INT32_MAX});
  return round_up(static_cast<int64_t>(scaled), read_size(json["block_multiple_of"], 256));
}

void read_dense_settings(const JsonValue& json, HfConfig& config) {
  read_mixers(json, config);
  config.set("feed_forward_length", read_inner_width(json));
}

void read_moe_settings(const JsonValue& json, HfConfig& config) {
  read_mixers(json, config);
  read_experts(json, "moe_intermediate_size", config);
  config.set("feed_forward_length", read_size(json["intermediate_size"]));
  config.set("leading_dense_block_count", json["num_dense_layers"].value_or<int64_t>(2));
  config.set("expert_gating_func", int64_t{2});
  config.set("expert_weights_norm", json["norm_topk_prob"].value_or(true));
  config.set("expert_weights_scale", read_positive(json["routed_scaling_factor"], 1));
}

void convert(const HfConfig& config, ModelFile& model) {
  for (Tensor& tensor : model.tensors) {
    if (tensor.name.ends_with(".shortconv.conv.weight")) squeeze_taps(tensor);
  }
  if (config.gguf_name == "lfm2moe") convert_experts(config, model);
}

}  // namespace

std::vector<HfClass> hf_classes() {
  const auto hf_class = [](const HfName& name, std::string_view gguf_name,
                           decltype(HfClass::read_settings) read) {
    return HfClass{.text = name,
                   .gguf_name = gguf_name,
                   .modules = {kOwnModules},
                   .top_modules = kOwnTopModules,
                   .read_settings = read,
                   .convert = convert,
                   .epsilon_key = "norm_eps",
                   .defaults = {.context = 128000,
                                .vocabulary = 65536,
                                .heads = 32,
                                .kv_heads = 8,
                                .epsilon = 1e-5,
                                .rope_base = 1e6,
                                .ties_embeddings = true}};
  };
  return {hf_class({"Lfm2ForCausalLM", "lfm2"}, "lfm2", read_dense_settings),
          hf_class({"Lfm2MoeForCausalLM", "lfm2_moe"}, "lfm2moe", read_moe_settings)};
}

}  // namespace trivet::lfm2
