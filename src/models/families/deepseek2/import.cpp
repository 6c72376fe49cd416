#include "models/families/deepseek2/import.h"

#include <fmt/format.h>

#include <algorithm>

#include "files/reading/damage.h"
#include "files/views/tensor_views.h"
#include "models/import/huggingface/config.h"
#include "models/import/huggingface/rope.h"
#include "ops/ops.h"

namespace trivet::deepseek2 {
namespace {

constexpr std::array kOwnModules{
    ModuleName{"self_attn.q_a_proj", "attn_q_a"},
    ModuleName{"self_attn.q_a_layernorm", "attn_q_a_norm"},
    ModuleName{"self_attn.q_b_proj", "attn_q_b"},
    ModuleName{"self_attn.kv_a_proj_with_mqa", "attn_kv_a_mqa"},
    ModuleName{"self_attn.kv_a_layernorm", "attn_kv_a_norm"},
    ModuleName{"self_attn.kv_b_proj", "attn_kv_b"},
    ModuleName{"mlp.gate.e_score_correction_bias", "exp_probs_b.bias"},
    ModuleName{"mlp.shared_experts.gate_proj", "ffn_gate_shexp"},
    ModuleName{"mlp.shared_experts.up_proj", "ffn_up_shexp"},
    ModuleName{"mlp.shared_experts.down_proj", "ffn_down_shexp"},
};

int64_t count_dense_layers(const JsonValue& json, const HfConfig& config) {
  const JsonValue listed = json["mlp_layer_types"];
  if (!listed) return json["first_k_dense_replace"].value_or(int64_t{1});
  const std::vector<int64_t> types = read_layer_types(listed, config, {"dense", "sparse"});
  if (!std::ranges::is_sorted(types)) listed.reject("but Trivet needs the dense layers to come first");
  return std::ranges::count(types, 0);
}

void read_settings(const JsonValue& json, HfConfig& config) {
  if (!json["rope_interleave"].value_or(true))
    json["rope_interleave"].reject("but Trivet supports only true");
  const int64_t latent_size = read_size(json["kv_lora_rank"]);
  const int64_t rotated_size = config.head_size = read_size(json["qk_rope_head_dim"]);
  if (rotated_size > kMaxLatentKeySize)
    json["qk_rope_head_dim"].reject(fmt::format("but must be at most {}", kMaxLatentKeySize));
  read_hf_rope(json, config.get("context_length"), config);
  config.set("attention.head_count_kv", int64_t{1});
  config.set("attention.q_lora_rank", read_size(json["q_lora_rank"]));
  config.set("attention.kv_lora_rank", latent_size);
  config.set("attention.key_length", latent_size + rotated_size);
  config.set("attention.value_length", latent_size);
  config.set("attention.key_length_mla", read_size(json["qk_nope_head_dim"]) + rotated_size);
  config.set("attention.value_length_mla", read_size(json["v_head_dim"]));

  config.set("leading_dense_block_count", count_dense_layers(json, config));
  config.set("feed_forward_length", read_size(json["intermediate_size"]));
  read_sigmoid_experts(json, /*usual_scale=*/1.8, config);
  config.set("expert_shared_count", json["n_shared_experts"].value_or(int64_t{1}));
  config.prediction_layers = json["num_nextn_predict_layers"].value_or(int64_t{1});
}

/// Each head's rows of `attn_kv_b` give its plain keys, and then its values. GGUF has them apart, and the
/// keys' part transposed.
void convert(const HfConfig& config, ModelFile& model) {
  convert_experts(config, model);
  const int64_t heads = config.get("attention.head_count");
  const int64_t plain_size = config.get("attention.key_length_mla") - config.head_size;
  const int64_t head_rows = plain_size + config.get("attention.value_length_mla");
  for (const Tensor& both : model.take_all(".attn_kv_b.weight")) {
    if (both.rows() != heads * head_rows)
      fail_damaged(model.path, fmt::format("tensor '{}' lacks the size that config.json gives", both.name));
    const auto part = [&](std::string_view name, int64_t first, int64_t rows) {
      const auto source_row = [=](int64_t row) { return row / rows * head_rows + first + row % rows; };
      return renamed(pick_rows(both, {both.columns(), rows, heads}, source_row),
                     both.name_with("kv_b", name));
    };
    model.tensors.push_back(transpose(part("k_b", 0, plain_size)));
    model.tensors.push_back(part("v_b", plain_size, head_rows - plain_size));
  }
}

}  // namespace

HfClass hf_class() {
  return {
      .text = {"Glm4MoeLiteForCausalLM", "glm4_moe_lite"},
      .gguf_name = "deepseek2",
      .modules = {kOwnModules, kFfnNormModule, kDenseModules, kExpertModules},
      .read_settings = read_settings,
      .convert = convert,
      .has_usual_rope = false,
      .defaults = {.context = 202752, .vocabulary = 154880, .heads = 20, .head_size = 64, .epsilon = 1e-5}};
}

}  // namespace trivet::deepseek2
