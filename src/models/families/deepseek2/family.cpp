// GLM-4.7-Flash, which GGUF files under DeepSeek-V2's name: latent attention, a few dense layers, and then
// experts with a sigmoid router and a shared expert.

#include "models/family.h"

#include <fmt/format.h>

#include "models/blocks/decoder.h"
#include "models/blocks/feed_forward.h"
#include "models/blocks/mixture_of_experts.h"
#include "models/blocks/residual.h"
#include "models/families/deepseek2/import.h"
#include "models/families/deepseek2/latent_attention.h"
#include "models/import/repairs.h"

namespace trivet::deepseek2 {
namespace {

constexpr int kMaxHeads = 256;

/// DeepSeek's own models and Kimi K2 have this architecture too, but not GLM's arithmetic.
void refuse_other_models(Settings& settings) {
  const auto refuse = [&](std::string_view key, std::string_view finding) {
    settings.refuse(key, fmt::format("{}, but Trivet runs only the deepseek2 models that are built like "
                                     "GLM-4.7-Flash, and not DeepSeek-V2, V3 or Kimi K2",
                                     finding));
  };
  if (const std::string scaling = settings.text("rope.scaling.type", "none"); scaling != "none")
    refuse("rope.scaling.type", fmt::format("is '{}'", scaling));
  for (const std::string_view key : {"attention.q_lora_rank", "attention.key_length_mla", "expert_count"}) {
    if (!settings.contains(key)) refuse(key, "is missing");
  }
}

LatentAttention::Spec read_latent_attention(const ModelSource& source) {
  Settings& settings = source.settings;
  // These describe the cache as one large head, and follow from the keys below.
  for (const char* key : {"attention.head_count_kv", "attention.key_length", "attention.value_length"})
    settings.ignore(key);
  const int rotated_size = settings.multiple_of("rope.dimension_count", 2, kMaxLatentKeySize);
  return {.heads = settings.integer("attention.head_count", 1, kMaxHeads),
          .query_rank = settings.integer("attention.q_lora_rank", 1, kMaxWidth),
          .latent_size = settings.multiple_of("attention.kv_lora_rank", Layout::kRowGroup, kMaxHeadSize),
          .plain_size =
              settings.integer("attention.key_length_mla", rotated_size + 1, kMaxHeadSize) - rotated_size,
          .rotated_size = rotated_size,
          .value_size = settings.multiple_of("attention.value_length_mla", Layout::kRowGroup, kMaxHeadSize),
          .rope = read_rope(source, rotated_size)};
}

Network read_network(const ModelSource& source) {
  Settings& settings = source.settings;
  refuse_other_models(settings);
  const LatentAttention::Spec attention = read_latent_attention(source);
  const int dense_layers = settings.integer("leading_dense_block_count", 0, source.sizes.layers, 0);
  const auto dense_widths = source.widths("feed_forward_length");
  // Files may lack `expert_gating_func`. Only the models with a sigmoid router have the choice bias.
  auto experts = MixtureOfExperts::read_specs(
      source, {.gating = MixtureOfExperts::Gating::Sigmoid, .has_choice_bias = true});
  const int shared_experts = settings.integer("expert_shared_count", 0, kMaxChosenExperts, 0);
  for (MixtureOfExperts::Spec& layer : experts) layer.shared_width = shared_experts * layer.inner_width;

  return decoder(source.sizes, [=](const WeightReader& weights) {
    const int layer = weights.layer();
    return Blocks{residual(LatentAttention(weights, attention)),
                  layer < dense_layers ? residual(FeedForward(weights, {dense_widths[layer]}))
                                       : residual(MixtureOfExperts(weights, experts[layer]))};
  });
}

/// The converter writes this flag only if it is true.
void state_missing_flag(ModelFile& model) {
  const std::string key = model.key("expert_weights_norm");
  if (!model.metadata.contains(key)) model.metadata.set(key, false);
}

/// Ollama has its own name, and gives the keys that end in `_mla` the opposite meaning.
void repair_ollama(ModelFile& model) {
  rename_architecture(model, "deepseek2");
  for (const std::string& key : {model.key("attention.key_length"), model.key("attention.value_length")})
    rename_key(model.metadata, key, key + "_mla");
}

}  // namespace

Family family() {
  return {.architectures = {{.name = "deepseek2", .read = read_network, .prepare = state_missing_flag}},
          .hf_classes = {hf_class()},
          .repairs = {{"glm4moelite", repair_ollama}}};
}

}  // namespace trivet::deepseek2
