// gpt-oss: attention with sinks, over a short window in every other layer, and experts with a clamped SwiGLU.
#include "models/family.h"

#include "models/blocks/decoder.h"
#include "models/blocks/mixture_of_experts.h"
#include "models/blocks/residual.h"
#include "models/blocks/self_attention.h"
#include "models/families/gpt_oss/import.h"

namespace trivet::gpt_oss {
namespace {

std::vector<AttentionSpec> read_windowed_attention(const ModelSource& source) {
  Settings& settings = source.settings;
  auto attention = read_attention(source, {.has_sinks = true}, {.truncates_yarn = false});
  if (attention.front().window == 0) settings.refuse("attention.sliding_window", "is missing");
  settings.ignore(kRopeFinetunedKey);
  std::shared_ptr<const RopeTable> window_rope;
  if (settings.contains(kWindowRopeBaseKey)) {
    window_rope = read_rope(source, attention.front().key_size,
                            {.base_key = kWindowRopeBaseKey, .truncates_yarn = false});
  }
  alternate_windows(source, attention, /*period=*/2, window_rope);
  return attention;
}

Network read_network(const ModelSource& source) {
  const auto attention = read_windowed_attention(source);
  const auto experts =
      MixtureOfExperts::read_specs(source, {.gating = MixtureOfExperts::Gating::SoftmaxOfChosen,
                                            .norm = "post_attention_norm",
                                            .activation = {.limit = 7, .sharpness = 1.702F, .up_offset = 1},
                                            .has_biases = true});
  source.settings.ignore("feed_forward_length");
  return decoder(source.sizes, [=](const WeightReader& weights) {
    return Blocks{residual(SelfAttention(weights, attention[weights.layer()])),
                  residual(MixtureOfExperts(weights, experts[weights.layer()]))};
  });
}

}  // namespace

Family family() {
  return {.architectures = {{.name = "gpt-oss", .read = read_network, .pre_tokenizer = "gpt-4o"}},
          .hf_classes = hf_classes(),
          .repairs = {{"gptoss", repair_ollama}}};
}

}  // namespace trivet::gpt_oss
