// Ministral 3, Devstral 2 and Mistral Small 3: Llama, with queries that grow past the original context.

#include "models/family.h"

#include <climits>
#include <string>

#include "models/blocks/decoder.h"
#include "models/blocks/feed_forward.h"
#include "models/blocks/residual.h"
#include "models/blocks/self_attention.h"
#include "models/import/huggingface/config.h"
#include "models/import/repairs.h"

namespace trivet::mistral3 {
namespace {

constexpr std::string_view kTemperatureKey = "attention.temperature_scale";

QueryTemperature read_temperature(Settings& settings) {
  const float rate = settings.positive(kTemperatureKey, 0);
  if (rate == 0) return {};
  return {rate, settings.integer(kOriginalContextKey, 1, INT_MAX)};
}

Network read_network(const ModelSource& source) {
  const auto attention = read_attention(
      source, {.pairing = Rope::Pairing::Adjacent, .temperature = read_temperature(source.settings)});
  const auto inner_widths = source.widths("feed_forward_length");
  source.settings.ignore(kRopeFinetunedKey);
  return decoder(source.sizes, [=](const WeightReader& weights) {
    return Blocks{residual(SelfAttention(weights, attention[weights.layer()])),
                  residual(FeedForward(weights, {inner_widths[weights.layer()]}))};
  });
}

/// The multimodal class holds a Ministral 3, or in Mistral Small 3 a plain Mistral.
void read_settings(const JsonValue& json, HfConfig& config) {
  const auto type = json["model_type"].value_or<std::string>("mistral");
  if (type != "ministral3" && type != "mistral") json["model_type"].reject("which Trivet does not support");
  read_dense_layers(json, config);
  const JsonValue window = json["sliding_window"];
  if (window || (window.is_absent() && type == "mistral"))
    config.set("attention.sliding_window", read_size(window, 4096));
  if (type == "mistral") return;

  // transformers would fall back on the published model's YaRN, which the file may not mean.
  const JsonValue rope = json[json["rope_scaling"] ? "rope_scaling" : "rope_parameters"];
  config.set(kTemperatureKey, rope["llama_4_scaling_beta"].as<double>());
  config.set(kOriginalContextKey, read_size(rope["original_max_position_embeddings"]));
}

/// Ollama has its own names for YaRN's keys, and copies config.json's RoPE type even if that is no scaling.
void repair_ollama(ModelFile& model) {
  Metadata& metadata = model.metadata;
  const auto scaling = [&](std::string_view name) { return model.key("rope.scaling.").append(name); };
  rename_key(metadata, scaling("beta_fast"), scaling("yarn_beta_fast"));
  rename_key(metadata, scaling("beta_slow"), scaling("yarn_beta_slow"));
  rename_key(metadata, scaling("mscale_all_dim"), scaling("yarn_log_multiplier"));
  rename_key(metadata, model.key("rope.scaling_beta"), model.key(kTemperatureKey));
  // Any other value stays, and the model refuses it.
  if (metadata.get_or(scaling("mscale"), 1.0) == 1) metadata.erase(scaling("mscale"));
  const auto type = metadata.get_or<std::string>(scaling("type"), "");
  if (type.empty() || type == "default") metadata.erase(scaling("type"));
}

}  // namespace

Family family() {
  return {.architectures = {{.name = "mistral3", .read = read_network, .pre_tokenizer = "tekken"}},
          .hf_classes = {{.text = {"Ministral3ForCausalLM", "ministral3"},
                          .multimodal = {"Mistral3ForConditionalGeneration", "mistral3"},
                          .gguf_name = "mistral3",
                          .modules = {kFfnNormModule, kDenseModules},
                          .vision_prefixes = {"vision_tower.", "multi_modal_projector.",
                                              "model.vision_tower.", "model.multi_modal_projector."},
                          .read_settings = read_settings,
                          .convert = interleave_heads,
                          .defaults = {.context = 262144,
                                       .vocabulary = 131072,
                                       .heads = 32,
                                       .kv_heads = 8,
                                       .head_size = 128,
                                       .epsilon = 1e-5}}},
          .repairs = {{"mistral3", repair_ollama}}};
}

}  // namespace trivet::mistral3
