// Llama 2 to 3.2, Mistral, Mixtral and SmolLM2.
#include "models/architectures.h"
#include "models/blocks/mixture.h"
#include "models/blocks/self_attention.h"
#include "models/blocks/swiglu.h"

namespace trivet {

LayerBuilder llama(Settings& settings, const ModelFile& file, Hyperparameters& model) {
  read_attention(settings, file, model);
  // GGUF orders the rows of q and k so that the two values of a rotated pair are neighbours.
  const SelfAttention::Style style{.pairing = Rope::Pairing::Adjacent};
  if (settings.integer("expert_count", 0, kMaxExperts, 0) > 0) {
    const auto mixtures = MixtureOfExperts::read_styles(settings, model, {}, "feed_forward_length");
    return [=](const WeightReader& weights) {
      return Layer{std::make_unique<SelfAttention>(weights, style),
                   std::make_unique<MixtureOfExperts>(weights, mixtures[weights.layer()])};
    };
  }
  const std::vector<int> hidden = read_widths(settings, "feed_forward_length", model.layers);
  return [=](const WeightReader& weights) {
    return Layer{std::make_unique<SelfAttention>(weights, style),
                 std::make_unique<SwiGlu>(weights, hidden[weights.layer()])};
  };
}

}  // namespace trivet
