#include "models/settings/harmless_keys.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <string>
#include <type_traits>
#include <variant>

namespace trivet {
namespace {

/// Keys that change nothing, whatever their values.
constexpr auto kDescriptiveKeys = std::to_array<std::string_view>({
    "vocab_size",
    "tensor_data_layout",
    // For embeddings and images.
    "pooling_type",
    "n_deepstack_layers",
    // Converters copy it from config.json, also for models that have only RMS norms.
    "attention.layer_norm_epsilon",
    // M-RoPE divides the pairs among an image's axes. In text, all axes have the same position.
    "rope.dimension_sections",
    "rope.mrope_section",
    "rope.section_order",
});

/// Features of other architectures, for which 0 or false means "off".
constexpr auto kOffAtZero = std::to_array<std::string_view>({
    "attention.clamp_kqv",
    "attention.kv_lora_rank",
    "attention.max_alibi_bias",
    "attention.q_lora_rank",
    "attention.shared_kv_layers",
    "attention.temperature_length",
    "attention.temperature_scale",
    "attn_logit_softcapping",
    "classifier_free_guidance",
    "embedding_length_per_layer_input",
    "expert_count",
    "expert_shared_count",
    "expert_shared_feed_forward_length",
    "final_logit_softcapping",
    "leading_dense_block_count",
    "nextn_predict_layers",
    "rope.scaling.alpha",
    "router_logit_softcapping",
    "ssm.dt_b_c_rms",
    "swiglu_clamp_exp",
    "swiglu_clamp_shexp",
    "swin_norm",
    "use_parallel_residual",
});

/// Multipliers, and switches for what we always do: 1 or true changes nothing.
constexpr auto kNeutralAtOne = std::to_array<std::string_view>({
    "attention.causal",
    "attention.rope_pattern",
    "embedding_scale",
    "logit_scale",
    "residual_scale",
});

/// Whether the value is this number or flag, or a list that holds nothing else.
bool holds_only(const Metadata::Value& value, double wanted) {
  const auto is_wanted = [&](auto number) { return static_cast<double>(number) == wanted; };
  return std::visit(
      [&]<class T>(const T& held) {
        if constexpr (std::is_arithmetic_v<T>) {
          return is_wanted(held);
        } else if constexpr (std::is_same_v<T, std::string> || std::is_same_v<T, std::vector<std::string>>) {
          return false;
        } else {
          return std::ranges::all_of(held, is_wanted);
        }
      },
      value);
}

}  // namespace

bool is_harmless_key(const Metadata& metadata, std::string_view architecture, std::string_view key) {
  const auto full_name = [&](std::string_view name) { return fmt::format("{}.{}", architecture, name); };
  const auto is_among = [](std::string_view name, const auto& names) {
    return std::ranges::find(names, name) != names.end();
  };
  // `decision.*` tells a server how to turn logits into a classifier's answer.
  if (is_among(key, kDescriptiveKeys) || key.starts_with("decision.")) return true;
  if (key.starts_with("expert_") && metadata.get_or<int64_t>(full_name("expert_count"), 0) == 0) return true;

  const Metadata::Value& value = metadata.entries().at(full_name(key)).value;
  if (key == "hidden_activation") return value == Metadata::Value(std::string("silu"));
  if (key == "embedding_length_out")
    return value == Metadata::Value(metadata.get<int64_t>(full_name("embedding_length")));
  return (is_among(key, kOffAtZero) && holds_only(value, 0)) ||
         (is_among(key, kNeutralAtOne) && holds_only(value, 1));
}

}  // namespace trivet
