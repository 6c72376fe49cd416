#include "models/families/nemotron_h/import.h"

#include <algorithm>

#include "files/views/expert_tensors.h"
#include "models/blocks/rope.h"
#include "models/import/huggingface/mamba2.h"

namespace trivet::nemotron_h {
namespace {

constexpr std::array kOwnTopModules{
    ModuleName{"model.embeddings", "token_embd"},
    ModuleName{"model.norm_f", "output_norm"},
};

constexpr std::array kOwnModules{
    ModuleName{"norm", "attn_norm"},
    ModuleName{"mixer.in_proj", "ssm_in"},
    ModuleName{"mixer.conv1d", "ssm_conv1d"},
    ModuleName{"mixer.dt_bias", "ssm_dt.bias"},
    ModuleName{"mixer.A_log", "ssm_a"},
    ModuleName{"mixer.D", "ssm_d"},
    ModuleName{"mixer.norm", "ssm_norm"},
    ModuleName{"mixer.out_proj", "ssm_out"},
    ModuleName{"mixer.q_proj", "attn_q"},
    ModuleName{"mixer.k_proj", "attn_k"},
    ModuleName{"mixer.v_proj", "attn_v"},
    ModuleName{"mixer.o_proj", "attn_output"},
    ModuleName{"mixer.up_proj", "ffn_up"},
    ModuleName{"mixer.down_proj", "ffn_down"},
    ModuleName{"mixer.gate", "ffn_gate_inp"},
    ModuleName{"mixer.gate.e_score_correction_bias", "exp_probs_b.bias"},
    ModuleName{"mixer.experts.#.up_proj", "ffn_up_exps"},
    ModuleName{"mixer.experts.#.down_proj", "ffn_down_exps"},
    ModuleName{"mixer.experts.up_proj", "ffn_up_exps.weight"},
    ModuleName{"mixer.experts.down_proj", "ffn_down_exps.weight"},
    ModuleName{"mixer.fc1_latent_proj", "ffn_latent_down"},
    ModuleName{"mixer.fc2_latent_proj", "ffn_latent_up"},
    ModuleName{"mixer.shared_experts.up_proj", "ffn_up_shexp"},
    ModuleName{"mixer.shared_experts.down_proj", "ffn_down_shexp"},
};

/// NVIDIA's files have a letter for each layer, and transformers' a name. Both are in the order of LayerType.
enum LayerType : int64_t { kMamba, kAttention, kDense, kExperts };
constexpr std::string_view kLetters = "M*-E";

std::vector<int64_t> read_types(const JsonValue& json, const HfConfig& config) {
  if (json["layers_block_type"])
    return read_layer_types(json["layers_block_type"], config,
                            {"linear_attention", "full_attention", "mlp", "moe"});
  const JsonValue pattern = json["hybrid_override_pattern"];
  const auto letters = pattern.as<std::string>();
  if (std::ssize(letters) != config.layers || letters.find_first_not_of(kLetters) != std::string::npos)
    pattern.reject("but must have one of M, *, - and E for each layer");
  std::vector<int64_t> types(letters.size());
  std::ranges::transform(letters, types.begin(), [](char letter) { return kLetters.find(letter); });
  return types;
}

std::string_view gguf_name_of(const JsonValue& json) {
  const auto is_moe = [](const JsonValue& type) { return type.as<std::string>() == "moe"; };
  const bool has_experts =
      json["layers_block_type"]
          ? std::ranges::any_of(json["layers_block_type"].items(), is_moe)
          : json["hybrid_override_pattern"].as<std::string>().find('E') != std::string::npos;
  return has_experts ? "nemotron_h_moe" : "nemotron_h";
}

void read_mamba(const JsonValue& json, HfConfig& config) {
  if (json["mamba_hidden_act"].value_or<std::string>("silu") != "silu")
    json["mamba_hidden_act"].reject("but Trivet supports only \"silu\"");
  const int64_t heads = read_size(json["mamba_num_heads"], 128);
  set_mamba_settings(
      json,
      {.heads = heads,
       .inner_width = heads * read_size(json["mamba_head_dim"], 64),
       .groups = read_size(json[json["mamba_n_groups"] ? "mamba_n_groups" : "n_groups"], 8),
       .state_size = read_size(json["ssm_state_size"], 128),
       .conv_width = read_size(json[json["mamba_d_conv"] ? "mamba_d_conv" : "conv_kernel"], 4)},
      config);
}

void read_moe(const JsonValue& json, HfConfig& config) {
  read_sigmoid_experts(json, /*usual_scale=*/1, config);
  config.set("expert_shared_feed_forward_length", read_size(json["moe_shared_expert_intermediate_size"]));
  config.set("expert_shared_count", int64_t{1});
  if (json["moe_latent_size"]) config.set("moe_latent_size", read_size(json["moe_latent_size"]));
}

void read_settings(const JsonValue& json, HfConfig& config) {
  const std::vector<int64_t> types = read_types(json, config);
  const bool has_experts = std::ranges::count(types, kExperts) > 0;
  if (has_experts && std::ranges::count(types, kDense) > 0)
    json["architectures"].reject("but Trivet does not run dense layers among those with experts");
  const int64_t inner_width = read_size(json[has_experts ? "moe_intermediate_size" : "intermediate_size"]);
  std::vector<int64_t> inner_widths(types.size());
  std::ranges::transform(types, inner_widths.begin(),
                         [&](int64_t type) { return type >= kDense ? inner_width : 0; });
  config.set("feed_forward_length", inner_widths);
  // llama.cpp needs these two.
  config.set("attention.layer_norm_epsilon", read_positive(json["layer_norm_epsilon"], 1e-5));
  config.set(kRopeFinetunedKey, false);
  keep_kv_heads_where(types, kAttention, config);
  read_mamba(json, config);
  if (has_experts) read_moe(json, config);
}

void convert(const HfConfig& config, ModelFile& model) {
  convert_mamba(config, model);
  if (config.gguf_name == "nemotron_h_moe") stack_experts(model, config.get("expert_count"));
}

}  // namespace

std::vector<HfClass> hf_classes() {
  return {{.text = {"NemotronHForCausalLM", "nemotron_h"},
           .choose_gguf_name = gguf_name_of,
           .modules = {kOwnModules},
           .top_modules = kOwnTopModules,
           .read_settings = read_settings,
           .convert = convert,
           .activation_key = "mlp_hidden_act",
           .activations = {"relu2"},
           .has_usual_rope = false,
           .epsilon_key = "layer_norm_epsilon",
           .defaults = {.context = 4096,
                        .vocabulary = 131072,
                        .heads = 32,
                        .kv_heads = 8,
                        .head_size = 128,
                        .epsilon = 1e-5}}};
}

}  // namespace trivet::nemotron_h
