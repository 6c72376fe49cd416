// Nemotron 3 and Nemotron-H. A layer is one sublayer: Mamba-2, attention without RoPE, or a feed-forward
// network with a squared ReLU and no gate, which is dense or has experts.

#include "models/family.h"

#include "models/blocks/decoder.h"
#include "models/blocks/feed_forward.h"
#include "models/blocks/mamba2.h"
#include "models/blocks/mixture_of_experts.h"
#include "models/blocks/residual.h"
#include "models/blocks/self_attention.h"
#include "models/families/nemotron_h/import.h"

namespace trivet::nemotron_h {
namespace {

constexpr Activation kSquaredRelu{Activation::Function::SquaredRelu};

/// Empty for a dense model.
std::vector<MixtureOfExperts::Spec> read_expert_layers(const ModelSource& source) {
  Settings& settings = source.settings;
  if (settings.integer("expert_count", 0, kMaxExperts, 0) == 0) return {};
  // The one shared expert has the stated width, whatever this says.
  settings.ignore("expert_shared_count");
  return MixtureOfExperts::read_specs(
      source, {.shared_width = settings.integer("expert_shared_feed_forward_length", 0, kMaxWidth, 0),
               .gating = MixtureOfExperts::Gating::Sigmoid,
               .norm = "attn_norm",
               .activation = kSquaredRelu,
               .has_choice_bias = true,
               .is_gated = false,
               .latent_width = settings.integer("moe_latent_size", 0, source.sizes.width, 0)});
}

Network read_network(const ModelSource& source) {
  Settings& settings = source.settings;
  const auto attention = read_attention(source, {}, {.rotates = false});
  const Mamba2::Spec mamba = Mamba2::read_spec(settings);
  const auto inner_widths =
      settings.integers_by_layer("feed_forward_length", source.sizes.layers, 0, kMaxWidth);
  const auto experts = read_expert_layers(source);
  settings.ignore(kRopeFinetunedKey);

  return decoder(source.sizes, [=](const WeightReader& weights) -> Blocks {
    const int layer = weights.layer();
    if (inner_widths[layer] == 0) {
      if (attention[layer].kv_heads == 0) return {residual(Mamba2(weights, mamba))};
      return {residual(SelfAttention(weights, attention[layer]))};
    }
    if (!experts.empty()) return {residual(MixtureOfExperts(weights, experts[layer]))};
    return {
        residual(FeedForward(weights, {inner_widths[layer], "attn_norm", kSquaredRelu, /*is_gated=*/false}))};
  });
}

/// The converter may give the RMS norms' epsilon only under the key of a LayerNorm.
void copy_epsilon(ModelFile& model) {
  const std::string wanted = model.key("attention.layer_norm_rms_epsilon");
  const double* stated = model.metadata.find<double>(model.key("attention.layer_norm_epsilon"));
  if (stated != nullptr && !model.metadata.contains(wanted)) model.metadata.set(wanted, *stated);
}

}  // namespace

Family family() {
  return {.architectures = {{.name = "nemotron_h",
                             .read = read_network,
                             .pre_tokenizer = "tekken",
                             .prepare = copy_epsilon},
                            {.name = "nemotron_h_moe",
                             .read = read_network,
                             .pre_tokenizer = "tekken",
                             .prepare = copy_epsilon}},
          .hf_classes = hf_classes()};
}

}  // namespace trivet::nemotron_h
