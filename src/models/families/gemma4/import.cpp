#include "models/families/gemma4/import.h"

#include <algorithm>
#include <charconv>

#include "files/vocabulary/keys.h"
#include "models/blocks/rope.h"
#include "models/import/huggingface/config.h"

namespace trivet::gemma4 {
namespace {

constexpr std::array kOwnTopModules{
    ModuleName{"model.embed_tokens_per_layer", "per_layer_token_embd"},
    ModuleName{"model.per_layer_model_projection", "per_layer_model_proj"},
    ModuleName{"model.per_layer_projection_norm", "per_layer_proj_norm"},
};

constexpr std::array kOwnModules{
    ModuleName{"layer_scalar", "layer_output_scale.weight"},
    ModuleName{"per_layer_input_gate", "inp_gate"},
    ModuleName{"per_layer_projection", "proj"},
    ModuleName{"post_per_layer_input_norm", "post_norm"},
    ModuleName{"router.proj", "ffn_gate_inp"},
    ModuleName{"router.scale", "ffn_gate_inp.scale"},
    ModuleName{"router.per_expert_scale", "ffn_down_exps.scale"},
    ModuleName{"experts.gate_up_proj", "ffn_gate_up_exps.weight"},
    ModuleName{"experts.down_proj", "ffn_down_exps.weight"},
    ModuleName{"pre_feedforward_layernorm_2", "pre_ffw_norm_2"},
    ModuleName{"post_feedforward_layernorm_1", "post_ffw_norm_1"},
    ModuleName{"post_feedforward_layernorm_2", "post_ffw_norm_2"},
};

/// For each layer, 1 if it has the window. transformers takes the window from the last one.
std::vector<int64_t> read_windows(const JsonValue& json, const HfConfig& config) {
  if (!json["layer_types"]) json["layer_types"].reject("but Gemma 4 needs it");
  auto has_window = read_layer_types(json["layer_types"], config, {"full_attention", "sliding_attention"});
  has_window.back() = 0;
  return has_window;
}

struct GlobalHeads {
  int64_t size = 0;
  int64_t kv_heads = 0;

  bool operator==(const GlobalHeads&) const = default;
};

/// Of the layers without a window. config.json gives them once, or for each of those layers.
GlobalHeads read_global_heads(const JsonValue& json, const std::vector<int64_t>& has_window,
                              const HfConfig& config) {
  const int64_t usual_kv_heads = config.get("attention.head_count_kv");
  const JsonValue by_layer = json["per_layer_config"];
  if (by_layer.is_absent()) {
    const bool has_own_count = json["attention_k_eq_v"].value_or(false);
    return {read_size(json["global_head_dim"], 512),
            has_own_count ? read_size(json["num_global_key_value_heads"], usual_kv_heads) : usual_kv_heads};
  }
  const GlobalHeads usual{config.head_size, usual_kv_heads};
  std::vector<GlobalHeads> heads(has_window.size(), usual);
  for (const auto& [number, layer] : by_layer.members()) {
    size_t index = heads.size();
    std::from_chars(number.data(), number.data() + number.size(), index);
    if (index >= heads.size()) layer.reject("but the model has no such layer");
    for (const auto& [key, value] : layer.members()) {
      if (key != "head_dim" && key != "num_key_value_heads")
        value.reject("which Trivet does not take for one layer");
    }
    heads[index] = {read_size(layer["head_dim"], usual.size),
                    read_size(layer["num_key_value_heads"], usual.kv_heads)};
  }
  for (size_t layer = 0; layer < heads.size(); ++layer) {
    if (heads[layer] != (has_window[layer] == 1 ? usual : heads.back()))
      by_layer.reject("but layers of one type must have the same heads");
  }
  return heads.back();
}

/// Without a window, only a share of the pairs turn, but at the frequencies of a whole head.
void read_ropes(const JsonValue& json, int64_t global_size, HfConfig& config) {
  const JsonValue ropes = json["rope_parameters"];
  const JsonValue local = ropes["sliding_attention"];
  const JsonValue global = ropes["full_attention"];
  if (local["rope_type"].value_or<std::string>("default") != "default")
    local["rope_type"].reject("but Trivet does not scale RoPE in the layers with a window");
  if (ropes && global["rope_type"].value_or<std::string>("") != "proportional")
    global["rope_type"].reject("but Trivet supports only \"proportional\"");
  const double share = read_positive(global["partial_rotary_factor"], ropes ? 1 : 0.25);
  if (share > 1) global["partial_rotary_factor"].reject("but must be at most 1");

  config.set(kWindowRopeBaseKey, read_positive(local["rope_theta"], 1e4));
  config.set("rope.dimension_count_swa", config.head_size);
  config.set("rope.freq_base", read_positive(global["rope_theta"], kGlobalRopeBase));
  config.set("rope.dimension_count", global_size);
  std::vector<float>& divisors = config.vectors["rope_freqs.weight"];
  divisors.assign(std::min<int64_t>(global_size, kMaxHeadSize) / 2, kStillPairDivisor);
  std::fill_n(divisors.begin(), static_cast<size_t>(share * static_cast<double>(divisors.size())),
              static_cast<float>(read_positive(global["factor"], 1)));
}

void read_both_kinds_of_heads(const JsonValue& json, HfConfig& config) {
  if (json["use_bidirectional_attention"].value_or<std::string>("") == "all")
    json["use_bidirectional_attention"].reject("but Trivet runs only causal models");
  const std::vector<int64_t> has_window = read_windows(json, config);
  const GlobalHeads global = read_global_heads(json, has_window, config);
  std::vector<int64_t> kv_heads(has_window.size(), config.get("attention.head_count_kv"));
  for (size_t layer = 0; layer < kv_heads.size(); ++layer) {
    if (has_window[layer] == 0) kv_heads[layer] = global.kv_heads;
  }
  config.set("attention.sliding_window_pattern", has_window);
  config.set("attention.head_count_kv", kv_heads);
  for (const std::string key : {"attention.key_length", "attention.value_length"}) {
    config.set(key, global.size);
    config.set(key + "_swa", config.head_size);
  }
  read_ropes(json, global.size, config);
}

template <int64_t kUsualInputWidth>
void read_settings(const JsonValue& json, HfConfig& config) {
  // The tokenizer's files may leave BOS to the chat template, but a plain text needs it too.
  config.metadata.set(tokenizer_keys::kAddBos, true);
  read_both_kinds_of_heads(json, config);
  const auto sharing = json["num_kv_shared_layers"].value_or<int64_t>(0);
  if (sharing < 0 || sharing >= config.layers)
    json["num_kv_shared_layers"].reject("but some layer must keep a cache");
  config.set("attention.shared_kv_layers", sharing);
  std::vector<int64_t> inner_widths(config.layers, read_size(json["intermediate_size"]));
  if (json["use_double_wide_mlp"].value_or(false))
    std::fill_n(inner_widths.rbegin(), sharing, 2 * inner_widths.front());
  config.set("feed_forward_length", inner_widths);

  const JsonValue input_width = json["hidden_size_per_layer_input"];
  config.set("embedding_length_per_layer_input",
             input_width.is_absent() ? kUsualInputWidth : input_width.value_or<int64_t>(0));
  if (const JsonValue cap = json["final_logit_softcapping"])
    config.set("final_logit_softcapping", read_positive(cap));
  if (!json["enable_moe_block"].value_or(false)) return;
  config.set("expert_count", read_size(json["num_experts"]));
  config.set("expert_used_count", read_size(json["top_k_experts"]));
  config.set(
      "expert_feed_forward_length",
      read_size(json[json["moe_intermediate_size"] ? "moe_intermediate_size" : "expert_intermediate_size"]));
}

}  // namespace

std::vector<HfClass> hf_classes() {
  const HfClass usual{.text = {"Gemma4ForCausalLM", "gemma4_text"},
                      .multimodal = {"Gemma4ForConditionalGeneration", "gemma4"},
                      .gguf_name = "gemma4",
                      .modules = {kHeadNormModules, kPostAttentionNormModule, kFeedForwardNormModules,
                                  kDenseModules, kOwnModules},
                      .top_modules = kOwnTopModules,
                      .vision_prefixes = {"model.vision_tower.", "model.vision_embedder.",
                                          "model.embed_vision.", "model.audio_tower.", "model.embed_audio."},
                      .read_settings = read_settings<256>,
                      .activation_key = "hidden_activation",
                      .activations = {kActivation},
                      .has_usual_rope = false,
                      .defaults = {.context = 131072,
                                   .vocabulary = 262144,
                                   .heads = 8,
                                   .kv_heads = 4,
                                   .head_size = 256,
                                   .window = 512,
                                   .ties_embeddings = true}};
  // The 12B.
  HfClass unified = usual;
  unified.text = {"Gemma4UnifiedForCausalLM", "gemma4_unified_text"};
  unified.multimodal = {"Gemma4UnifiedForConditionalGeneration", "gemma4_unified"};
  unified.read_settings = read_settings<0>;
  unified.defaults.context = 262144;
  unified.defaults.window = 1024;
  return {usual, unified};
}

}  // namespace trivet::gemma4
