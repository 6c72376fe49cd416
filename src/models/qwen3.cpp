// Qwen3: Qwen2 with a norm on each head of q and k, in place of the biases.
#include "models/architectures.h"
#include "models/self_attention.h"
#include "models/swiglu.h"

namespace trivet {

Layer qwen3_layer(const WeightReader& weights) {
  const SelfAttention::Style style{.pairing = Rope::Pairing::Halves, .norms_heads = true};
  return {std::make_unique<SelfAttention>(weights, style), std::make_unique<SwiGlu>(weights)};
}

}  // namespace trivet
