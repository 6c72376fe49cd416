// Qwen3-MoE: Qwen3 with a mixture of experts in place of each feed-forward network.

#include "models/architectures.h"
#include "models/blocks/mixture.h"
#include "models/blocks/self_attention.h"

namespace trivet {

LayerBuilder qwen3moe(Settings& settings, const ModelFile& file, Hyperparameters& model) {
  read_attention(settings, file, model);
  const SelfAttention::Style attention{.pairing = Rope::Pairing::Halves, .norms_heads = true};
  const auto mixtures = MixtureOfExperts::read_styles(settings, model, {});
  // Files give the width of a dense layer, though they have none.
  settings.ignore("feed_forward_length");
  return [=](const WeightReader& weights) {
    return Layer{std::make_unique<SelfAttention>(weights, attention),
                 std::make_unique<MixtureOfExperts>(weights, mixtures[weights.layer()])};
  };
}

}  // namespace trivet
