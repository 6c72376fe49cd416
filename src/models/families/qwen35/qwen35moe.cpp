// Qwen3.5 with a mixture of experts, and a gated shared expert, in place of each feed-forward network.
#include "models/architectures.h"
#include "models/blocks/mixture.h"
#include "models/families/qwen35/qwen35.h"

namespace trivet {

LayerBuilder qwen35moe(Settings& settings, const ModelFile& file, Hyperparameters& model) {
  const MixerBuilder mixer = qwen35_mixers(settings, file, model);
  const auto mixtures = MixtureOfExperts::read_styles(
      settings, model,
      {.shared_hidden = read_width(settings, "expert_shared_feed_forward_length"),
       .gates_shared = true,
       .norm = "post_attention_norm"});
  settings.ignore("feed_forward_length");
  return [=](const WeightReader& weights) {
    return Layer{mixer(weights), std::make_unique<MixtureOfExperts>(weights, mixtures[weights.layer()])};
  };
}

}  // namespace trivet
