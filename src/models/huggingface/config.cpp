#include "models/huggingface/config.h"

#include <array>

#include "base/comma_list.h"
#include "base/fail.h"
#include "models/huggingface/rope.h"

namespace trivet {
namespace {

constexpr int64_t kLargestStatedHead = 65536;

const HfArchitecture& find_architecture(const JsonValue& json) {
  const std::vector<JsonValue> classes = json["architectures"].items();
  const JsonValue name = classes.empty() ? json["model_type"] : classes.front();
  const auto wanted = name.value_or<std::string>("");
  std::string known;
  for (const HfArchitecture& architecture : kHfArchitectures) {
    for (const HfClass& hf_class : {architecture.text, architecture.multimodal}) {
      if (hf_class.name.empty()) continue;
      if (wanted == (classes.empty() ? hf_class.model_type : hf_class.name)) return architecture;
      add_to_list(known, hf_class.name);
    }
  }
  name.reject(fmt::format(
      "an architecture that Trivet does not read from folders; use a GGUF file, or one of {}", known));
}

void refuse_quantization(const JsonValue& json, const HfArchitecture& architecture) {
  const JsonValue quantization = json["quantization_config"];
  if (!quantization) return;
  const JsonValue method = quantization["quant_method"];
  if (!architecture.quantization.empty() && method.value_or<std::string>("") == architecture.quantization)
    return;
  (method ? method : quantization)
      .reject("which Trivet does not read; get the unquantized model or a GGUF file");
}

void refuse_unsupported(const JsonValue& json) {
  const std::string activation = json["hidden_act"].value_or<std::string>("silu");
  if (activation != "silu" && activation != "swish")
    json["hidden_act"].reject("but Trivet supports only \"silu\"");
  for (const std::string_view flag : {"use_sliding_window", "rope_interleaved"}) {
    if (json[flag].value_or(false)) json[flag].reject("which Trivet does not support");
  }
  if (!json["is_causal"].value_or(true)) json["is_causal"].reject("but Trivet runs only causal models");
}

void read_attention(const JsonValue& json, int64_t hidden_size, HfConfig& config) {
  const HfArchitecture& architecture = *config.architecture;
  const int64_t heads = read_size(json["num_attention_heads"]);
  const int64_t usual_size =
      architecture.default_head_size > 0 ? architecture.default_head_size : hidden_size / heads;
  config.head_size = read_size(json["head_dim"], usual_size);
  if (config.head_size % 2 != 0 || config.head_size > kLargestStatedHead) {
    json["head_dim"].reject(fmt::format("but the head size, {}, must be even and at most {}",
                                        config.head_size, kLargestStatedHead));
  }
  config.set("attention.head_count", heads);
  config.set("attention.head_count_kv", read_size(json["num_key_value_heads"], heads));
  config.set("attention.key_length", config.head_size);
  config.set("attention.value_length", config.head_size);
  // Null turns the window off, but a missing entry does not.
  const JsonValue window = json["sliding_window"];
  if (architecture.default_window > 0 && (window || window.is_absent())) {
    config.set("attention.sliding_window", read_size(window, architecture.default_window));
  }
}

void read_sampling(const JsonValue& json, Metadata& metadata) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 4> kRealSettings{
      {{"temperature", "temp"},
       {"top_p", "top_p"},
       {"min_p", "min_p"},
       {"repetition_penalty", "penalty_repeat"}}};
  for (const auto& [hf, gguf] : kRealSettings) {
    if (json[hf]) metadata.set(fmt::format("general.sampling.{}", gguf), json[hf].as<double>());
  }
  if (json["top_k"]) metadata.set("general.sampling.top_k", json["top_k"].as<int64_t>());
}

}  // namespace

void HfConfig::set(std::string_view key, Metadata::Value value) {
  metadata.set(fmt::format("{}.{}", architecture->gguf_name, key), std::move(value));
}

int64_t HfConfig::get(std::string_view key) const {
  return metadata.get<int64_t>(fmt::format("{}.{}", architecture->gguf_name, key));
}

int64_t read_size(const JsonValue& value, int64_t fallback) {
  const int64_t size = fallback > 0 ? value.value_or(fallback) : value.as<int64_t>();
  if (size < 1 || size > INT32_MAX) value.reject("but must be a positive 32-bit integer");
  return size;
}

void require_layer_types(const JsonValue& json, const std::vector<std::string_view>& pattern) {
  for (size_t layer = 0; const JsonValue& type : json["layer_types"].items()) {
    const std::string_view expected = pattern[layer++ % pattern.size()];
    if (type.as<std::string>() != expected)
      type.reject(fmt::format("but Trivet supports only \"{}\" there", expected));
  }
}

void read_experts(const JsonValue& json, std::string_view width_key, HfConfig& config) {
  config.set("expert_count",
             read_size(json[json["num_local_experts"] ? "num_local_experts" : "num_experts"]));
  config.set("expert_used_count", read_size(json["num_experts_per_tok"]));
  config.set("expert_feed_forward_length", read_size(json[width_key]));
}

HfConfig read_hf_config(const std::filesystem::path& folder) {
  const JsonValue whole = JsonValue::read(folder / "config.json");
  HfConfig config{.architecture = &find_architecture(whole)};
  const JsonValue json = whole["text_config"] ? whole["text_config"] : whole;
  refuse_quantization(whole, *config.architecture);
  refuse_unsupported(json);
  config.layers = read_size(json["num_hidden_layers"]);
  config.vocabulary_size = read_size(json["vocab_size"]);
  config.ties_embeddings = whole["tie_word_embeddings"].value_or(json["tie_word_embeddings"].value_or(false));
  const int64_t hidden_size = read_size(json["hidden_size"]);
  const int64_t context = read_size(json["max_position_embeddings"], config.architecture->default_context);

  config.metadata.set("general.architecture", std::string(config.architecture->gguf_name));
  config.set("block_count", config.layers);
  config.set("vocab_size", config.vocabulary_size);
  config.set("context_length", context);
  config.set("embedding_length", hidden_size);
  config.set("attention.layer_norm_rms_epsilon",
             json["rms_norm_eps"].value_or(config.architecture->default_epsilon));
  read_attention(json, hidden_size, config);
  read_hf_rope(json, context, config);
  config.architecture->read_settings(json, config);
  if (const auto path = folder / "generation_config.json"; exists(path))
    read_sampling(JsonValue::read(path), config.metadata);
  return config;
}

}  // namespace trivet
