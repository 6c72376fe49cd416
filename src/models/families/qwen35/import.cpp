#include "models/families/qwen35/import.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "files/reading/damage.h"
#include "files/views/tensor_views.h"
#include "models/import/huggingface/config.h"

namespace trivet::qwen35 {
namespace {

constexpr std::array kDeltaNetModules{
    ModuleName{"linear_attn.in_proj_qkv", "attn_qkv"}, ModuleName{"linear_attn.in_proj_z", "attn_gate"},
    ModuleName{"linear_attn.in_proj_a", "ssm_alpha"},  ModuleName{"linear_attn.in_proj_b", "ssm_beta"},
    ModuleName{"linear_attn.conv1d", "ssm_conv1d"},    ModuleName{"linear_attn.A_log", "ssm_a"},
    ModuleName{"linear_attn.dt_bias", "ssm_dt.bias"},  ModuleName{"linear_attn.norm", "ssm_norm"},
    ModuleName{"linear_attn.out_proj", "ssm_out"},
};

constexpr std::array kSharedExpertModules{
    ModuleName{"mlp.shared_expert_gate", "ffn_gate_inp_shexp"},
    ModuleName{"mlp.shared_expert.gate_proj", "ffn_gate_shexp"},
    ModuleName{"mlp.shared_expert.up_proj", "ffn_up_shexp"},
    ModuleName{"mlp.shared_expert.down_proj", "ffn_down_shexp"},
};

constexpr std::array kMtpModules{
    ModuleName{"fc", "nextn.eh_proj"},
    ModuleName{"pre_fc_norm_embedding", "nextn.enorm"},
    ModuleName{"pre_fc_norm_hidden", "nextn.hnorm"},
    ModuleName{"norm", "nextn.shared_head_norm"},
};

void read_layer_pattern(const JsonValue& json, HfConfig& config) {
  const std::vector<JsonValue> types = json["layer_types"].items();
  const auto first_full = std::ranges::find_if(
      types, [](const JsonValue& type) { return type.as<std::string>() != "linear_attention"; });
  const int64_t interval =
      types.empty() ? read_size(json["full_attention_interval"], 4) : first_full - types.begin() + 1;
  config.set("full_attention_interval", interval);
  if (types.empty()) return;
  std::vector<std::string_view> pattern(interval, "linear_attention");
  const std::string attention = first_full != types.end() ? first_full->as<std::string>() : "";
  // Qwen4's has had two more names in transformers.
  const bool is_sparse = attention == "qwen_sparse_attention" || attention == "indexed_attention";
  pattern.back() =
      is_sparse && config.gguf_name == "qwen4exp" ? std::string_view{attention} : "full_attention";
  require_layer_types(json, pattern);
}

/// M-RoPE's sections assign each rotated pair to an axis of an image. Text has no use for them, but llama.cpp
/// wants the key.
void read_rope_sections(const JsonValue& json, HfConfig& config) {
  std::vector<int64_t> sections;
  for (const JsonValue& size : json["rope_parameters"]["mrope_section"].items())
    sections.push_back(size.as<int64_t>());
  if (sections.empty()) sections = {11, 11, 10};
  sections.resize(4);
  config.set("rope.dimension_sections", sections);
}

/// GGUF keeps these under the keys that it has for Mamba.
void read_mixers(const JsonValue& json, HfConfig& config) {
  const int64_t key_heads = read_size(json["linear_num_key_heads"], 16);
  const int64_t value_heads = read_size(json["linear_num_value_heads"], 32);
  if (value_heads % key_heads != 0)
    json["linear_num_value_heads"].reject("but must be a multiple of 'linear_num_key_heads'");
  config.set("ssm.group_count", key_heads);
  config.set("ssm.time_step_rank", value_heads);
  config.set("ssm.state_size", read_size(json["linear_key_head_dim"], 128));
  config.set("ssm.inner_size", value_heads * read_size(json["linear_value_head_dim"], 128));
  config.set("ssm.conv_kernel", read_size(json["linear_conv_kernel_dim"], 4));
  read_layer_pattern(json, config);
  read_rope_sections(json, config);
}

/// transformers lists the value heads of one key head together. GGUF lists the first of each, then the
/// second.
class ValueHeadOrder {
 public:
  ValueHeadOrder(const HfConfig& config, const ModelFile& model)
      : model_(model),
        key_heads_(config.get("ssm.group_count")),
        value_heads_(config.get("ssm.time_step_rank")) {}

  /// For outputs that are `before` others and then `per_head` for each value head.
  Tensor in_outputs(const Tensor& tensor, int64_t before, int64_t per_head) const {
    require_size(tensor, tensor.shape.back() - before, per_head);
    return reorder_outputs(tensor, source(before, per_head));
  }

  Tensor in_inputs(const Tensor& tensor, int64_t per_head) const {
    require_size(tensor, tensor.columns(), per_head);
    return pick_columns(tensor, tensor.columns(), source(0, per_head));
  }

 private:
  void require_size(const Tensor& tensor, int64_t size, int64_t per_head) const {
    if (tensor.shape.size() <= 2 && size == value_heads_ * per_head) return;
    fail_damaged(model_.path,
                 fmt::format("tensor '{}' does not match the delta net's heads in config.json", tensor.name));
  }

  IndexMap source(int64_t before, int64_t per_head) const {
    return [=, key_heads = key_heads_, group = value_heads_ / key_heads_](int64_t index) {
      if (index < before) return index;
      const int64_t head = (index - before) / per_head;
      return index + (head % key_heads * group + head / key_heads - head) * per_head;
    };
  }

  const ModelFile& model_;
  int64_t key_heads_;
  int64_t value_heads_;
};

void reorder_value_heads(const HfConfig& config, ModelFile& model) {
  const ValueHeadOrder order(config, model);
  const int64_t head_size = config.get("ssm.inner_size") / config.get("ssm.time_step_rank");
  const int64_t queries_and_keys = 2 * config.get("ssm.group_count") * config.get("ssm.state_size");
  for (Tensor& tensor : model.tensors) {
    if (tensor.name_has(".attn_qkv.") || tensor.name_has(".ssm_conv1d.")) {
      tensor = order.in_outputs(tensor, queries_and_keys, head_size);
    } else if (tensor.name_has(".attn_gate.")) {
      tensor = order.in_outputs(tensor, 0, head_size);
    } else if (tensor.name_has(".ssm_out.weight")) {
      tensor = order.in_inputs(tensor, head_size);
    } else if (tensor.name.ends_with(".ssm_a") || tensor.name_has(".ssm_dt.") ||
               tensor.name_has(".ssm_alpha.") || tensor.name_has(".ssm_beta.")) {
      tensor = order.in_outputs(tensor, 0, 1);
    }
  }
}

void read_dense_settings(const JsonValue& json, HfConfig& config) {
  read_mixers(json, config);
  config.set("feed_forward_length", read_size(json["intermediate_size"]));
}

void read_moe_settings(const JsonValue& json, HfConfig& config) {
  read_mixers(json, config);
  read_experts(json, "moe_intermediate_size", config);
  config.set("expert_shared_feed_forward_length", read_size(json["shared_expert_intermediate_size"]));
}

void convert_dense(const HfConfig& config, ModelFile& model) {
  for (Tensor& tensor : model.tensors) {
    if (tensor.name.ends_with(".ssm_a")) {
      tensor = widen(tensor, [](float logarithm) { return -std::exp(logarithm); });
    } else if (tensor.name_has(".nextn.enorm.") || tensor.name_has(".nextn.hnorm.")) {
      tensor = widen(tensor, [](float weight) { return 1 + weight; });
    } else if (tensor.name_has(".ssm_conv1d.weight")) {
      tensor.shape = {tensor.columns(), tensor.rows()};
    }
  }
  shift_norms(model, [](const Tensor& norm) { return !norm.name_has(".ssm_norm."); });
  reorder_value_heads(config, model);
}

void convert_moe(const HfConfig& config, ModelFile& model) {
  convert_experts(config, model);
  convert_dense(config, model);
}

}  // namespace

std::vector<HfClass> hf_classes() {
  constexpr HfDefaults kDefaults{.head_size = 256, .rotated_share = 0.25};
  return {{.text = {"Qwen3_5ForCausalLM", "qwen3_5_text"},
           .multimodal = {"Qwen3_5ForConditionalGeneration", "qwen3_5"},
           .gguf_name = "qwen35",
           .modules = {kHeadNormModules, kDeltaNetModules, kPostAttentionNormModule, kDenseModules},
           .vision_prefixes = {"model.visual."},
           .mtp_modules = kMtpModules,
           .read_settings = read_dense_settings,
           .convert = convert_dense,
           .defaults = kDefaults},
          {.text = {"Qwen3_5MoeForCausalLM", "qwen3_5_moe_text"},
           .multimodal = {"Qwen3_5MoeForConditionalGeneration", "qwen3_5_moe"},
           .gguf_name = "qwen35moe",
           .modules = {kHeadNormModules, kDeltaNetModules, kPostAttentionNormModule, kExpertModules,
                       kSharedExpertModules},
           .vision_prefixes = {"model.visual."},
           .mtp_modules = kMtpModules,
           .read_settings = read_moe_settings,
           .convert = convert_moe,
           .defaults = kDefaults}};
}

}  // namespace trivet::qwen35
