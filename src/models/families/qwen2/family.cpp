// Qwen2 and Qwen2.5: Llama with biases on q, k and v.
#include "models/family.h"

#include "models/blocks/decoder.h"
#include "models/blocks/feed_forward.h"
#include "models/blocks/residual.h"
#include "models/blocks/self_attention.h"
#include "models/import/huggingface/config.h"

namespace trivet::qwen2 {
namespace {

Network read_network(const ModelSource& source) {
  const auto attention = read_attention(source);
  const auto inner_widths = source.widths("feed_forward_length");
  source.settings.ignore(kRopeFinetunedKey);
  return decoder(source.sizes, [=](const WeightReader& weights) {
    return Blocks{residual(SelfAttention(weights, attention[weights.layer()])),
                  residual(FeedForward(weights, {inner_widths[weights.layer()]}))};
  });
}

}  // namespace

Family family() {
  return {.architectures = {{.name = "qwen2", .read = read_network, .pre_tokenizer = "qwen2"}},
          .hf_classes = {{.text = {"Qwen2ForCausalLM", "qwen2"},
                          .gguf_name = "qwen2",
                          .modules = {kFfnNormModule, kDenseModules},
                          .read_settings = read_dense_layers}}};
}

}  // namespace trivet::qwen2
