// Muse Glimmer: a norm before and after each sublayer, and gated attention. Three layers of four have a
// sliding window and RoPE, and the fourth has neither.

#include "models/family.h"

#include "models/blocks/decoder.h"
#include "models/blocks/feed_forward.h"
#include "models/blocks/residual.h"
#include "models/blocks/scaling.h"
#include "models/blocks/self_attention.h"
#include "models/families/muse_glimmer/import.h"

namespace trivet::muse_glimmer {
namespace {

/// An RMS norm without a weight, for embeddings but not for input rows.
class EmbeddingNorm final : public Block {
 public:
  explicit EmbeddingNorm(const WeightReader& weights) : sizes_(weights.hyperparameters()) {}

  void forward(const Pass& pass) const override {
    if (pass.has_input_rows) return;
    normalize(*pass.ops, {pass.hidden, pass.tokens, {.epsilon = sizes_.norm_epsilon}}, sizes_.width,
              {pass.hidden});
  }

 private:
  Hyperparameters sizes_;
};

std::vector<AttentionSpec> read_gated_attention(const ModelSource& source) {
  Settings& settings = source.settings;
  const RopeDefaults rope{.base_key =
                              settings.contains(kWindowRopeBaseKey) ? kWindowRopeBaseKey : "rope.freq_base"};
  auto attention = read_attention(
      source, {.pairing = Rope::Pairing::Adjacent, .norms_heads = true, .has_gate_matrix = true}, rope);
  if (attention.front().window == 0) settings.refuse("attention.sliding_window", "is missing");
  settings.ignore("rope.freq_base");
  settings.ignore(kRopeFinetunedKey);
  alternate_windows(source, attention, kWindowPeriod, nullptr);
  for (AttentionSpec& spec : attention) {
    if (spec.window == 0) spec.rope = std::make_shared<const RopeTable>();
  }
  return attention;
}

Network read_network(const ModelSource& source) {
  const auto attention = read_gated_attention(source);
  const auto inner_widths = source.widths("feed_forward_length");
  Network network = decoder(source.sizes, [=](const WeightReader& weights) {
    constexpr auto kEpsilon = static_cast<float>(kPostNormEpsilon);
    return Blocks{post_norm_residual(SelfAttention(weights, attention[weights.layer()]), weights,
                                     {"post_attention_norm", kEpsilon}),
                  post_norm_residual(FeedForward(weights, {inner_widths[weights.layer()]}), weights,
                                     {"post_ffw_norm", kEpsilon})};
  });
  network.input = chain(network.input, single_block<EmbeddingNorm>());
  scale_logits(network, source.settings, source.settings.positive("logit_scale"));
  return network;
}

}  // namespace

Family family() {
  return {.architectures = {{.name = "muse-glimmer", .read = read_network, .pre_tokenizer = "gpt-4o"}},
          .hf_classes = hf_classes()};
}

}  // namespace trivet::muse_glimmer
