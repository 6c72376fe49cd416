// Gemma 3: a norm before and after each sublayer, a GELU gate, and a sliding window in five layers of six.
// EmbeddingGemma is the same as an encoder.
#include "models/family.h"

#include <cmath>

#include "base/fail.h"
#include "models/blocks/decoder.h"
#include "models/blocks/feed_forward.h"
#include "models/blocks/pooling_head.h"
#include "models/blocks/residual.h"
#include "models/blocks/scaling.h"
#include "models/blocks/self_attention.h"
#include "models/families/gemma3/import.h"
#include "models/families/gemma3/tower.h"

namespace trivet::gemma3 {
namespace {

std::vector<AttentionSpec> read_windowed_attention(const ModelSource& source, AttentionSpec::Mask mask) {
  auto attention = read_attention(source, {.mask = mask, .norms_heads = true}, {.base = kGlobalRopeBase});
  source.settings.ignore(kRopeFinetunedKey);
  const auto window_rope =
      read_rope(source, attention.front().key_size, {.base_key = kWindowRopeBaseKey, .is_scaled = false});
  alternate_windows(source, attention, kWindowPeriod, window_rope);

  // The 27B scales scores by its width over its heads, and not by its head size. llama.cpp's converter does
  // not write that down, so its number of layers has to tell.
  if (source.sizes.layers == kLayersOf27B && !source.settings.contains("attention.scale")) {
    for (AttentionSpec& spec : attention)
      spec.scale = std::sqrt(static_cast<float>(spec.heads) / static_cast<float>(source.sizes.width));
  }
  return attention;
}

Network network_with(const ModelSource& source, const std::vector<AttentionSpec>& attention) {
  const auto inner_widths = source.widths("feed_forward_length");
  Network network = decoder(source.sizes, [=](const WeightReader& weights) {
    const FeedForward::Spec feed_forward{.inner_width = inner_widths[weights.layer()],
                                         .activation = {Activation::Function::GeluTanh}};
    return Blocks{post_norm_residual(SelfAttention(weights, attention[weights.layer()]), weights,
                                     {"post_attention_norm"}),
                  post_norm_residual(FeedForward(weights, feed_forward), weights, {"post_ffw_norm"})};
  });
  scale_embeddings(network, std::sqrt(static_cast<float>(source.sizes.width)));
  source.settings.require_text("hidden_activation", kActivation);
  return network;
}

Network read_network(const ModelSource& source) {
  Network network =
      network_with(source, read_windowed_attention(source, AttentionSpec::Mask::BidirectionalRuns));
  scale_logits(network, source.settings);
  return network;
}

Network read_embedder(const ModelSource& source) {
  Pooling pooling = read_encoder_pooling(source);
  if (source.settings.file().find("dense_2.weight") == nullptr) {
    fail(
        "the model lacks the Dense matrices that follow EmbeddingGemma's pooling, so its vectors would be "
        "wrong; use "
        "its sentence-transformers folder, or a file converted with --sentence-transformers-dense-modules");
  }
  auto attention = read_windowed_attention(source, AttentionSpec::Mask::Encoder);
  for (AttentionSpec& spec : attention) {
    if (spec.window == 0) continue;
    // Half of the window lies on each side of a token.
    pooling.lookahead = spec.window / 2;
    spec.window = pooling.lookahead + 1;
    spec.keeps_all_positions = true;
  }
  Network network = network_with(source, attention);
  end_with_pooling(network, source, pooling, "output_norm");
  return network;
}

}  // namespace

Family family() {
  return {.architectures = {{"gemma3", read_network}, {"gemma-embedding", read_embedder}},
          .hf_classes = hf_classes(),
          .repairs = {{"gemma3", repair_ollama}},
          .towers = {tower()}};
}

}  // namespace trivet::gemma3
