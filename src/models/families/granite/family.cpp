// Granite 3 and 4: Llama with scales on the embeddings, the scores, each sublayer's result and the logits. It
// is dense or has experts. The hybrids have Mamba-2 in most layers, and no RoPE in the others.

#include "models/family.h"

#include <algorithm>

#include "models/blocks/decoder.h"
#include "models/blocks/feed_forward.h"
#include "models/blocks/mamba2.h"
#include "models/blocks/mixture_of_experts.h"
#include "models/blocks/residual.h"
#include "models/blocks/scaling.h"
#include "models/blocks/self_attention.h"
#include "models/families/granite/import.h"

namespace trivet::granite {
namespace {

/// The layers without KV heads are Mamba-2's. The converter describes them also where there are none.
Mamba2::Spec read_mamba_layers(Settings& settings, const std::vector<AttentionSpec>& attention) {
  if (std::ranges::count(attention, 0, &AttentionSpec::kv_heads) > 0) return Mamba2::read_spec(settings);
  for (const std::string_view key :
       {"ssm.conv_kernel", "ssm.state_size", "ssm.group_count", "ssm.inner_size", "ssm.time_step_rank"})
    settings.ignore(key);
  return {};
}

/// Empty for a dense model.
std::vector<MixtureOfExperts::Spec> read_expert_layers(const ModelSource& source) {
  if (source.settings.integer("expert_count", 0, kMaxExperts, 0) == 0) return {};
  const int shared_width = source.settings.integer("expert_shared_feed_forward_length", 0, kMaxWidth, 0);
  return MixtureOfExperts::read_specs(
      source, {.shared_width = shared_width, .gating = MixtureOfExperts::Gating::SoftmaxOfChosen},
      "feed_forward_length");
}

Network read_network(const ModelSource& source) {
  Settings& settings = source.settings;
  const auto attention = read_attention(source, {.pairing = Rope::Pairing::Adjacent},
                                        {.rotates = settings.flag(kRopeFinetunedKey, true)});
  const Mamba2::Spec mamba = read_mamba_layers(settings, attention);
  const auto inner_widths = source.widths("feed_forward_length");
  const auto experts = read_expert_layers(source);
  const float scale = settings.positive("residual_scale", 1);

  Network network = decoder(source.sizes, [=](const WeightReader& weights) {
    const int layer = weights.layer();
    return Blocks{attention[layer].kv_heads == 0
                      ? scaled_residual(Mamba2(weights, mamba), weights, scale)
                      : scaled_residual(SelfAttention(weights, attention[layer]), weights, scale),
                  experts.empty()
                      ? scaled_residual(FeedForward(weights, {inner_widths[layer]}), weights, scale)
                      : scaled_residual(MixtureOfExperts(weights, experts[layer]), weights, scale)};
  });
  scale_embeddings(network, settings.positive("embedding_scale", 1));
  scale_logits(network, settings, 1 / settings.positive("logit_scale", 1));
  return network;
}

}  // namespace

Family family() {
  return {.architectures = {{"granite", read_network},
                            {"granitemoe", read_network},
                            {"granitehybrid", read_network}},
          .hf_classes = hf_classes()};
}

}  // namespace trivet::granite
