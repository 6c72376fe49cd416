// Llama 2 to 3.2, Mistral, Mixtral and SmolLM2.
#include "models/family.h"

#include "models/blocks/decoder.h"
#include "models/blocks/feed_forward.h"
#include "models/blocks/mixture_of_experts.h"
#include "models/blocks/residual.h"
#include "models/blocks/self_attention.h"
#include "models/families/llama/import.h"

namespace trivet::llama {
namespace {

Network read_network(const ModelSource& source) {
  // GGUF orders the rows of q and k so that the two values of a rotated pair are neighbours.
  const auto attention = read_attention(source, {.pairing = Rope::Pairing::Adjacent});
  source.settings.ignore(kRopeFinetunedKey);
  if (source.settings.integer("expert_count", 0, kMaxExperts, 0) > 0) {
    const auto experts = MixtureOfExperts::read_specs(source, {}, "feed_forward_length");
    return decoder(source.sizes, [=](const WeightReader& weights) {
      return Blocks{residual(SelfAttention(weights, attention[weights.layer()])),
                    residual(MixtureOfExperts(weights, experts[weights.layer()]))};
    });
  }
  const auto inner_widths = source.widths("feed_forward_length");
  return decoder(source.sizes, [=](const WeightReader& weights) {
    return Blocks{residual(SelfAttention(weights, attention[weights.layer()])),
                  residual(FeedForward(weights, {inner_widths[weights.layer()]}))};
  });
}

}  // namespace

Family family() {
  return {.architectures = {{"llama", read_network}},
          .hf_classes = hf_classes(),
          .repairs = {{"llama", repair_ollama}}};
}

}  // namespace trivet::llama
