// Qwen3: Qwen2 with a norm on each head of q and k, in place of the biases. It is dense or has experts.
// The dense one may also be an embedder or a reranker.
#include "models/family.h"

#include "models/blocks/decoder.h"
#include "models/blocks/feed_forward.h"
#include "models/blocks/mixture_of_experts.h"
#include "models/blocks/pooling_head.h"
#include "models/blocks/residual.h"
#include "models/blocks/self_attention.h"
#include "models/families/qwen3/import.h"
#include "models/import/repairs.h"

namespace trivet::qwen3 {
namespace {

std::vector<AttentionSpec> read_normed_attention(const ModelSource& source) {
  source.settings.ignore(kRopeFinetunedKey);
  return read_attention(source, {.norms_heads = true});
}

Network read_dense(const ModelSource& source) {
  const auto attention = read_normed_attention(source);
  const auto inner_widths = source.widths("feed_forward_length");
  Network network = decoder(source.sizes, [=](const WeightReader& weights) {
    return Blocks{residual(SelfAttention(weights, attention[weights.layer()])),
                  residual(FeedForward(weights, {inner_widths[weights.layer()]}))};
  });
  if (const std::optional<Pooling> pooling = read_pooling(source, Pooling::Tokens::Last))
    end_with_pooling(network, source, *pooling, "output_norm");
  return network;
}

Network read_moe(const ModelSource& source) {
  const auto attention = read_normed_attention(source);
  const auto experts = MixtureOfExperts::read_specs(source, {});
  // Files give the width of a dense layer, though they have none.
  source.settings.ignore("feed_forward_length");
  return decoder(source.sizes, [=](const WeightReader& weights) {
    return Blocks{residual(SelfAttention(weights, attention[weights.layer()])),
                  residual(MixtureOfExperts(weights, experts[weights.layer()]))};
  });
}

}  // namespace

Family family() {
  return {.architectures = {{.name = "qwen3", .read = read_dense, .pre_tokenizer = "qwen2"},
                            {.name = "qwen3moe", .read = read_moe, .pre_tokenizer = "qwen2"}},
          .hf_classes = hf_classes(),
          .repairs = {{"qwen3moe", repair_expert_keys}}};
}

}  // namespace trivet::qwen3
