// Qwen2 and Qwen2.5: Llama with biases on q, k and v.
#include "models/architectures.h"
#include "models/blocks/self_attention.h"
#include "models/blocks/swiglu.h"

namespace trivet {

LayerBuilder qwen2(Settings& settings, const ModelFile& file, Hyperparameters& model) {
  read_attention(settings, file, model);
  const std::vector<int> hidden = read_widths(settings, "feed_forward_length", model.layers);
  const SelfAttention::Style style{.pairing = Rope::Pairing::Halves};
  return [=](const WeightReader& weights) {
    return Layer{std::make_unique<SelfAttention>(weights, style),
                 std::make_unique<SwiGlu>(weights, hidden[weights.layer()])};
  };
}

}  // namespace trivet
