// Qwen3.5: gated delta nets, with gated attention in every fourth layer. It is dense or has experts.
#include "models/family.h"

#include "models/blocks/decoder.h"
#include "models/blocks/feed_forward.h"
#include "models/blocks/gated_delta_net.h"
#include "models/blocks/mixture_of_experts.h"
#include "models/blocks/mtp_head.h"
#include "models/blocks/residual.h"
#include "models/blocks/self_attention.h"
#include "models/families/qwen35/import.h"
#include "models/families/qwen35/tower.h"

namespace trivet::qwen35 {
namespace {

constexpr std::string_view kFeedForwardNorm = "post_attention_norm";

/// The first block of each layer, in which tokens see each other.
class Mixers {
 public:
  explicit Mixers(const ModelSource& source)
      : attention_(read_attention(source, {.norms_heads = true, .gated = true})),
        delta_net_(GatedDeltaNet::read_spec(source.settings)) {
    source.settings.ignore(kRopeFinetunedKey);
    // A layer's tensors say which kind it is.
    source.settings.ignore("full_attention_interval");
    source.settings.ignore("attention.recurrent_layers");
  }

  BlockPtr build(const WeightReader& weights) const {
    if (weights.find("attn_output.weight") == nullptr) return residual(GatedDeltaNet(weights, delta_net_));
    return residual(SelfAttention(weights, attention_[weights.layer()]));
  }

  /// The MTP block has attention like the last layer's, with a cache of its own.
  BlockPtr build_for_mtp(const WeightReader& weights) const {
    AttentionSpec spec = attention_.back();
    spec.cache = "MTP";
    return residual(SelfAttention(weights, spec));
  }

 private:
  std::vector<AttentionSpec> attention_;
  GatedDeltaNet::Spec delta_net_;
};

/// `feed_forward` builds the second block of a layer, with the settings of the layer whose number it gets.
Network network(const ModelSource& source, const Mixers& mixers,
                const std::function<BlockPtr(const WeightReader&, int)>& feed_forward) {
  Network network = decoder(source.sizes, [=](const WeightReader& weights) {
    return Blocks{mixers.build(weights), feed_forward(weights, weights.layer())};
  });
  network.draft_head = mtp_head(network.input, [=](const WeightReader& weights) {
    return Blocks{mixers.build_for_mtp(weights), feed_forward(weights, weights.layer() - 1)};
  });
  return network;
}

Network read_dense(const ModelSource& source) {
  const Mixers mixers(source);
  const auto inner_widths = source.widths("feed_forward_length");
  return network(source, mixers, [=](const WeightReader& weights, int layer) {
    return residual(FeedForward(weights, {inner_widths[layer], kFeedForwardNorm}));
  });
}

Network read_moe(const ModelSource& source) {
  const Mixers mixers(source);
  const auto experts = MixtureOfExperts::read_specs(
      source, {.shared_width = source.settings.integer("expert_shared_feed_forward_length", 1, kMaxWidth),
               .has_shared_expert_gate = true,
               .norm = kFeedForwardNorm});
  source.settings.ignore("feed_forward_length");
  return network(source, mixers, [=](const WeightReader& weights, int layer) {
    return residual(MixtureOfExperts(weights, experts[layer]));
  });
}

}  // namespace

Family family() {
  return {.architectures = {{.name = "qwen35", .read = read_dense, .pre_tokenizer = "qwen35"},
                            {.name = "qwen35moe", .read = read_moe, .pre_tokenizer = "qwen35"}},
          .hf_classes = hf_classes(),
          .repairs = {{"qwen35", repair_ollama}, {"qwen35moe", repair_ollama}},
          .towers = {tower()}};
}

}  // namespace trivet::qwen35
