// Llama 2 to 3.2, Mistral and SmolLM2.
#include "models/architectures.h"
#include "models/self_attention.h"
#include "models/swiglu.h"

namespace trivet {

Layer llama_layer(const WeightReader& weights) {
  // GGUF orders the rows of q and k so that the two values of a rotated pair are neighbours.
  const SelfAttention::Style style{.pairing = Rope::Pairing::Adjacent};
  return {std::make_unique<SelfAttention>(weights, style), std::make_unique<SwiGlu>(weights)};
}

}  // namespace trivet
