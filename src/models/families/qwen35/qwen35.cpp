// Qwen3.5: gated delta nets, with gated attention in every fourth layer.
#include "models/families/qwen35/qwen35.h"

#include "models/architectures.h"
#include "models/blocks/gated_delta_net.h"
#include "models/blocks/self_attention.h"
#include "models/blocks/swiglu.h"

namespace trivet {

MixerBuilder qwen35_mixers(Settings& settings, const ModelFile& file, Hyperparameters& model) {
  read_attention(settings, file, model);
  // A layer's tensors say which kind it is.
  settings.ignore("full_attention_interval");
  settings.ignore("attention.recurrent_layers");
  const SelfAttention::Style attention{.pairing = Rope::Pairing::Halves, .norms_heads = true, .gated = true};
  const GatedDeltaNet::Style delta_net = GatedDeltaNet::read_style(settings);
  return [=](const WeightReader& weights) -> std::unique_ptr<const Mixer> {
    if (weights.find("attn_output.weight") != nullptr)
      return std::make_unique<SelfAttention>(weights, attention);
    return std::make_unique<GatedDeltaNet>(weights, delta_net);
  };
}

LayerBuilder qwen35(Settings& settings, const ModelFile& file, Hyperparameters& model) {
  const MixerBuilder mixer = qwen35_mixers(settings, file, model);
  const std::vector<int> hidden = read_widths(settings, "feed_forward_length", model.layers);
  return [=](const WeightReader& weights) {
    return Layer{mixer(weights),
                 std::make_unique<SwiGlu>(weights, hidden[weights.layer()], "post_attention_norm")};
  };
}

}  // namespace trivet
