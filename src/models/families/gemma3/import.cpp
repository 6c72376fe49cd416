#include "models/families/gemma3/import.h"

#include <cmath>

#include "models/blocks/rope.h"
#include "models/import/huggingface/config.h"

namespace trivet::gemma3 {
namespace {

/// config.json lists the layers' types, or gives a period. GGUF needs neither if that is the usual one.
void read_window_pattern(const JsonValue& json, HfConfig& config) {
  constexpr std::string_view kKey = "attention.sliding_window_pattern";
  if (!json["layer_types"]) {
    const int64_t period = read_size(json["sliding_window_pattern"], kWindowPeriod);
    if (period != kWindowPeriod) config.set(kKey, period);
    return;
  }
  const auto has_window =
      read_layer_types(json["layer_types"], config, {"full_attention", "sliding_attention"});
  bool is_usual = true;
  for (size_t layer = 0; layer < has_window.size(); ++layer)
    is_usual = is_usual && (has_window[layer] == 1) == ((layer + 1) % kWindowPeriod != 0);
  if (!is_usual) config.set(kKey, has_window);
}

void read_window_rope(const JsonValue& json, HfConfig& config) {
  const JsonValue rope = json["rope_parameters"]["sliding_attention"];
  if (rope["rope_type"].value_or<std::string>("default") != "default")
    rope["rope_type"].reject("but Trivet does not scale RoPE in the layers with a window");
  config.set(kWindowRopeBaseKey,
             read_positive(rope["rope_theta"] ? rope["rope_theta"] : json["rope_local_base_freq"], 1e4));
}

constexpr std::string_view kEmbedderName = "gemma-embedding";

void read_settings(const JsonValue& json, HfConfig& config) {
  if (json["attn_logit_softcapping"]) json["attn_logit_softcapping"].reject("which Trivet does not support");
  const JsonValue is_encoder = json["use_bidirectional_attention"];
  if (is_encoder.value_or(false) != (config.gguf_name == kEmbedderName))
    is_encoder.reject("but Trivet runs only causal models, and EmbeddingGemma as an encoder");
  read_window_pattern(json, config);
  read_window_rope(json, config);
  config.set("feed_forward_length", read_size(json["intermediate_size"]));
  config.set("attention.scale", 1 / std::sqrt(read_positive(json["query_pre_attn_scalar"], 256)));
  if (const JsonValue cap = json["final_logit_softcapping"])
    config.set("final_logit_softcapping", read_positive(cap, 0));
}

void convert(const HfConfig& /*config*/, ModelFile& model) {
  shift_norms(model, [](const Tensor& /*norm*/) { return true; });
}

}  // namespace

std::vector<HfClass> hf_classes() {
  const HfClass decoder{
      .text = {"Gemma3ForCausalLM", "gemma3_text"},
      .multimodal = {"Gemma3ForConditionalGeneration", "gemma3"},
      .gguf_name = "gemma3",
      .modules = {kHeadNormModules, kPostAttentionNormModule, kFeedForwardNormModules, kDenseModules},
      .vision_prefixes = {"vision_tower.", "multi_modal_projector.", "model.vision_tower.",
                          "model.multi_modal_projector."},
      .read_settings = read_settings,
      .convert = convert,
      .activation_key = "hidden_activation",
      .activations = {kActivation},
      .has_rope_by_layer_type = true,
      .defaults = {.context = 131072,
                   .vocabulary = 262208,
                   .heads = 8,
                   .kv_heads = 4,
                   .head_size = 256,
                   .window = 4096,
                   .rope_base = kGlobalRopeBase,
                   .ties_embeddings = true}};
  HfClass embedder = decoder;
  embedder.text = {"Gemma3TextModel", "gemma3_text"};
  embedder.multimodal = {};
  embedder.gguf_name = kEmbedderName;
  embedder.can_pool = true;
  return {decoder, embedder};
}

}  // namespace trivet::gemma3
