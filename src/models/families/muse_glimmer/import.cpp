#include "models/families/muse_glimmer/import.h"

#include <fmt/format.h>

#include "models/import/huggingface/config.h"
#include "ops/ops.h"

namespace trivet::muse_glimmer {
namespace {

constexpr std::array kOwnModules{ModuleName{"self_attn.gate_proj", "attn_gate"}};

/// GGUF gives RoPE to the layers with a window, and to no others.
void read_windows(const JsonValue& json, HfConfig& config) {
  const auto has_window =
      read_layer_types(json["layer_types"], config, {"full_attention", "sliding_attention"});
  const std::vector<JsonValue> bases = json["layer_rope_theta"].items();
  for (int64_t layer = 0; layer < config.layers; ++layer) {
    const bool rotates = layer < std::ssize(bases) ? bases[layer].as<double>() != 0
                                                   : (config.layers - 1 - layer) % kWindowPeriod != 0;
    if (rotates != (has_window[layer] == 1))
      json["layer_types"].reject("but Trivet needs RoPE in the layers with a window, and in no others");
  }
  config.set("attention.sliding_window_pattern", has_window);
}

void read_settings(const JsonValue& json, HfConfig& config) {
  if (json["post_norm_eps"].value_or(kPostNormEpsilon) != kPostNormEpsilon)
    json["post_norm_eps"].reject(fmt::format("but Trivet supports only {}", kPostNormEpsilon));
  read_windows(json, config);
  config.set("feed_forward_length", read_size(json["intermediate_size"]));
  config.set("final_logit_softcapping", read_positive(json["final_logit_softcapping"], 20));
  config.set("logit_scale", read_positive(json["output_multiplier"], 0.19611613513818404));

  // The norms of q and k have no weights, but q is scaled after its norm.
  const auto query_scale = static_cast<float>(read_positive(json["qk_scale_factor"], 3.87));
  if (config.head_size > kMaxHeadSize)
    json["head_dim"].reject(fmt::format("but must be at most {}", kMaxHeadSize));
  for (int64_t layer = 0; layer < config.layers; ++layer) {
    config.vectors[fmt::format("blk.{}.attn_q_norm.weight", layer)].assign(config.head_size, query_scale);
    config.vectors[fmt::format("blk.{}.attn_k_norm.weight", layer)].assign(config.head_size, 1);
  }
}

void convert(const HfConfig& config, ModelFile& model) {
  shift_norms(model, [](const Tensor& norm) { return norm.layer().has_value(); });
  interleave_heads(config, model);
}

}  // namespace

std::vector<HfClass> hf_classes() {
  return {{.text = {"MuseGlimmerForConditionalGeneration", "muse_glimmer"},
           .gguf_name = "muse-glimmer",
           .modules = {kPostAttentionNormModule, kFeedForwardNormModules, kDenseModules, kOwnModules},
           .vision_prefixes = {"model.vision_tower.", "model.vision_adapter.", "model.vision_projection."},
           .read_settings = read_settings,
           .convert = convert,
           .activation_key = "hidden_activation",
           .defaults = {.context = 131072,
                        .vocabulary = 202048,
                        .heads = 32,
                        .kv_heads = 2,
                        .head_size = 128,
                        .window = 2048,
                        .epsilon = 1e-5}}};
}

}  // namespace trivet::muse_glimmer
