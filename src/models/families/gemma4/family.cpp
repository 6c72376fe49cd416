// Gemma 4: Gemma 3's layer, with wide heads where it has no window. The 26B has experts beside each
// feed-forward network. In the E2B and E4B, each layer has an input of its own, and the last layers share
// earlier caches.

#include "models/family.h"

#include <fmt/format.h>

#include <array>
#include <cmath>

#include "models/blocks/decoder.h"
#include "models/blocks/residual.h"
#include "models/blocks/scaling.h"
#include "models/blocks/self_attention.h"
#include "models/families/gemma4/dense_and_experts.h"
#include "models/families/gemma4/import.h"
#include "models/families/gemma4/layer_inputs.h"
#include "models/families/gemma4/tower.h"
#include "models/import/repairs.h"

namespace trivet::gemma4 {
namespace {

constexpr Activation kGelu{Activation::Function::GeluTanh};

/// The last layers compute only queries. Each reads the last cache of its own kind.
void share_caches(const ModelSource& source, std::vector<AttentionSpec>& layers) {
  constexpr std::string_view kKey = "attention.shared_kv_layers";
  const int first_sharing =
      source.sizes.layers - source.settings.integer(kKey, 0, source.sizes.layers - 1, 0);
  std::array<const AttentionSpec*, 2> last_of_kind{};
  for (int layer = 0; layer < source.sizes.layers; ++layer) {
    AttentionSpec& spec = layers[layer];
    const AttentionSpec*& owner = last_of_kind.at(spec.window > 0 ? 1 : 0);
    if (layer < first_sharing) {
      owner = &spec;
      continue;
    }
    if (owner == nullptr || owner->kv_heads != spec.kv_heads)
      source.settings.refuse(kKey, fmt::format("leaves layer {} no cache of its kind to share", layer));
    spec.cache = owner->cache;
    spec.fills_cache = false;
    for (const std::string_view unused : {"attn_k", "attn_v", "attn_k_norm"})
      source.settings.tensor(fmt::format("blk.{}.{}.weight", layer, unused));
  }
}

/// The keys without an ending describe the layers without a window.
std::vector<AttentionSpec> read_both_kinds_of_attention(const ModelSource& source, bool is_causal) {
  Settings& settings = source.settings;
  auto attention =
      read_attention(source, {.norms_heads = true, .norms_values = true}, {.base = kGlobalRopeBase});
  if (attention.front().window == 0) settings.refuse("attention.sliding_window", "is missing");
  settings.ignore(kRopeFinetunedKey);
  const int window_size = settings.multiple_of("attention.key_length_swa", 2, kMaxHeadSize);
  settings.integer("attention.value_length_swa", window_size, window_size, window_size);
  const auto window_rope = read_rope(source, window_size,
                                     {.base_key = kWindowRopeBaseKey,
                                      .is_scaled = false,
                                      .takes_divisors = false,
                                      .dimensions_key = "rope.dimension_count_swa"});
  alternate_windows(source, attention, /*period=*/6, window_rope);

  for (int layer = 0; AttentionSpec & spec : attention) {
    const auto has = [&](std::string_view name) {
      return settings.file().find(fmt::format("blk.{}.{}.weight", layer, name)) != nullptr;
    };
    spec.scale = settings.positive("attention.scale", 1);
    if (spec.window > 0) {
      spec.key_size = spec.value_size = window_size;
      if (!is_causal) spec.mask = AttentionSpec::Mask::BidirectionalRuns;
    } else {
      spec.takes_values_from_keys = !has("attn_v") && !has("attn_qkv");
    }
    ++layer;
  }
  share_caches(source, attention);
  return attention;
}

/// Empty for a dense model.
std::vector<MixtureOfExperts::Spec> read_expert_layers(const ModelSource& source) {
  if (source.settings.integer("expert_count", 0, kMaxExperts, 0) == 0) return {};
  return MixtureOfExperts::read_specs(
      source, {.norm = "pre_ffw_norm_2",
               .activation = kGelu,
               .router_norm_scale = 1 / std::sqrt(static_cast<float>(source.sizes.width))});
}

Network read_network(const ModelSource& source) {
  const int input_width = read_layer_input_width(source);
  const auto attention = read_both_kinds_of_attention(source, /*is_causal=*/input_width > 0);
  const auto inner_widths = source.widths("feed_forward_length");
  const auto experts = read_expert_layers(source);
  source.settings.require_text("hidden_activation", kActivation);

  Network network = decoder(source.sizes, [=](const WeightReader& weights) {
    const int layer = weights.layer();
    const FeedForward::Spec dense{.inner_width = inner_widths[layer], .activation = kGelu};
    // The layer's last block multiplies the whole residual stream by this.
    const float* layer_scale = weights.floats_if_there("layer_output_scale.weight", 1);
    const PostNorm post_norm{.name = "post_ffw_norm",
                             .stream_scale = input_width > 0 ? nullptr : layer_scale};

    Blocks blocks{
        post_norm_residual(SelfAttention(weights, attention[layer]), weights, {"post_attention_norm"})};
    blocks.push_back(experts.empty()
                         ? post_norm_residual(FeedForward(weights, dense), weights, post_norm)
                         : std::make_shared<DenseAndExperts>(weights, dense, experts[layer], post_norm));
    if (input_width > 0)
      blocks.push_back(std::make_shared<LayerInputGate>(weights, input_width, layer_scale));
    return blocks;
  });
  scale_embeddings(network, std::sqrt(static_cast<float>(source.sizes.width)));
  scale_logits(network, source.settings);
  if (input_width > 0) {
    network.carried_widths = {source.sizes.layers * input_width};
    network.input = chain(network.input, single_block<LayerInputs>(input_width));
  }
  return network;
}

/// These two are named as if they were scales of the matrices beside them, which would be folded in.
void rename_router_scales(ModelFile& model) {
  rename_endings(model, "ffn_gate_inp.scale", MixtureOfExperts::kRouterNorm);
  rename_endings(model, "ffn_down_exps.scale", MixtureOfExperts::kExpertScales);
}

void repair_ollama(ModelFile& model) {
  rename_endings(model, "ffn_gate_inp.per_expert_scale", "ffn_down_exps.scale");
  repair_expert_keys(model);
}

}  // namespace

Family family() {
  return {.architectures = {{.name = "gemma4", .read = read_network, .prepare = rename_router_scales}},
          .hf_classes = hf_classes(),
          .repairs = {{"gemma4", repair_ollama}},
          .towers = towers()};
}

}  // namespace trivet::gemma4
