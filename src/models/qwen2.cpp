// Qwen2 and Qwen2.5: Llama with biases on q, k and v.
#include "models/architectures.h"
#include "models/self_attention.h"
#include "models/swiglu.h"

namespace trivet {

Layer qwen2_layer(const WeightReader& weights) {
  const SelfAttention::Style style{.pairing = Rope::Pairing::Halves};
  return {std::make_unique<SelfAttention>(weights, style), std::make_unique<SwiGlu>(weights)};
}

}  // namespace trivet
