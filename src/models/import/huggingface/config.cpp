#include "models/import/huggingface/config.h"

#include <algorithm>
#include <array>

#include "base/comma_list.h"
#include "base/fail.h"
#include "files/reading/damage.h"
#include "files/views/expert_tensors.h"
#include "files/views/tensor_views.h"
#include "models/families/registry.h"
#include "models/import/huggingface/rope.h"

namespace trivet {
namespace {

constexpr int64_t kLargestStatedHead = 65536;

const HfClass& find_class(const JsonValue& json) {
  const std::vector<JsonValue> classes = json["architectures"].items();
  const JsonValue name = classes.empty() ? json["model_type"] : classes.front();
  const auto wanted = name.value_or<std::string>("");
  std::string known;
  for (const Family& family : families()) {
    for (const HfClass& hf_class : family.hf_classes) {
      for (const HfName& candidate : {hf_class.text, hf_class.multimodal}) {
        if (candidate.architecture.empty()) continue;
        if (wanted == (classes.empty() ? candidate.model_type : candidate.architecture)) return hf_class;
        add_to_list(known, candidate.architecture);
      }
    }
  }
  name.reject(fmt::format(
      "an architecture that Trivet does not read from folders; use a GGUF file, or one of {}", known));
}

void refuse_quantization(const JsonValue& json, const HfClass& hf_class) {
  const JsonValue quantization = json["quantization_config"];
  if (!quantization) return;
  const JsonValue method = quantization["quant_method"];
  if (!hf_class.quantization.empty() && method.value_or<std::string>("") == hf_class.quantization) return;
  (method ? method : quantization)
      .reject("which Trivet does not read; get the unquantized model or a GGUF file");
}

void refuse_rotated_weights(const std::filesystem::path& folder) {
  if (!exists(folder / "hadamard_packing.json")) return;
  fail(
      "{} has a hadamard_packing.json, so its weights are rotated, which Trivet reads only from GGUF; get a "
      "GGUF file, or make one with llama.cpp's converter",
      folder.string());
}

void refuse_unsupported(const JsonValue& json, const HfClass& hf_class) {
  const JsonValue activation = json[hf_class.activation_key];
  if (activation && std::ranges::count(hf_class.activations, activation.as<std::string>()) == 0)
    activation.reject(fmt::format("but Trivet supports only \"{}\"", hf_class.activations.front()));
  for (const std::string_view flag : {"use_sliding_window", "rope_interleaved"}) {
    if (json[flag].value_or(false)) json[flag].reject("which Trivet does not support");
  }
  if (!json["is_causal"].value_or(true)) json["is_causal"].reject("but Trivet runs only causal models");
}

/// Nomic's own config.json has GPT-2's keys.
JsonValue under_either_key(const JsonValue& json, std::string_view key, std::string_view gpt2_key) {
  return json[!json[key] && json[gpt2_key] ? gpt2_key : key];
}

void read_attention(const JsonValue& json, int64_t hidden_size, HfConfig& config) {
  const HfDefaults& defaults = config.hf_class->defaults;
  const int64_t heads = read_size(under_either_key(json, "num_attention_heads", "n_head"), defaults.heads);
  const int64_t usual_size = defaults.head_size > 0 ? defaults.head_size : hidden_size / heads;
  config.head_size = read_size(json["head_dim"], usual_size);
  if (config.head_size % 2 != 0 || config.head_size > kLargestStatedHead) {
    json["head_dim"].reject(fmt::format("but the head size, {}, must be even and at most {}",
                                        config.head_size, kLargestStatedHead));
  }
  config.set("attention.head_count", heads);
  config.set("attention.head_count_kv",
             read_size(json["num_key_value_heads"], defaults.kv_heads > 0 ? defaults.kv_heads : heads));
  config.set("attention.key_length", config.head_size);
  config.set("attention.value_length", config.head_size);
  // Null turns the window off, but a missing entry does not.
  const JsonValue window = json["sliding_window"];
  if (defaults.window > 0 && (window || window.is_absent())) {
    config.set("attention.sliding_window", read_size(window, defaults.window));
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
  metadata.set(fmt::format("{}.{}", gguf_name, key), std::move(value));
}

int64_t HfConfig::get(std::string_view key) const {
  return metadata.get<int64_t>(fmt::format("{}.{}", gguf_name, key));
}

int64_t read_size(const JsonValue& value, int64_t fallback) {
  const int64_t size = fallback > 0 ? value.value_or(fallback) : value.as<int64_t>();
  if (size < 1 || size > INT32_MAX) value.reject("but must be a positive 32-bit integer");
  return size;
}

double read_positive(const JsonValue& value, double fallback) {
  const double number = fallback > 0 ? value.value_or(fallback) : value.as<double>();
  if (number <= 0) value.reject("but must be above 0");
  return number;
}

std::vector<int64_t> read_layer_types(const JsonValue& types, const HfConfig& config,
                                      std::initializer_list<std::string_view> known) {
  std::vector<int64_t> indices;
  for (const JsonValue& type : types.items()) {
    auto name = type.as<std::string>();
    if (name == "attention") name = "full_attention";
    if (name == "mamba") name = "linear_attention";
    const auto* const found = std::ranges::find(known, name);
    if (found == known.end()) type.reject("which Trivet does not support");
    indices.push_back(found - known.begin());
  }
  if (std::ssize(indices) != config.layers) types.reject("but must have an entry for each layer");
  return indices;
}

void keep_kv_heads_where(const std::vector<int64_t>& types, int64_t attention, HfConfig& config) {
  constexpr std::string_view kKey = "attention.head_count_kv";
  std::vector<int64_t> heads(types.size(), config.get(kKey));
  for (size_t layer = 0; layer < types.size(); ++layer) {
    if (types[layer] != attention) heads[layer] = 0;
  }
  config.set(kKey, std::move(heads));
}

void require_layer_types(const JsonValue& json, const std::vector<std::string_view>& pattern) {
  for (size_t layer = 0; const JsonValue& type : json["layer_types"].items()) {
    const std::string_view expected = pattern[layer++ % pattern.size()];
    if (type.as<std::string>() != expected)
      type.reject(fmt::format("but Trivet supports only \"{}\" there", expected));
  }
}

void read_dense_layers(const JsonValue& json, HfConfig& config) {
  require_layer_types(json, {"full_attention"});
  config.set("feed_forward_length", read_size(json["intermediate_size"]));
}

void read_experts(const JsonValue& json, std::string_view width_key, HfConfig& config) {
  config.set("expert_count",
             read_size(json[json["num_local_experts"] ? "num_local_experts" : "num_experts"]));
  config.set("expert_used_count", read_size(json["num_experts_per_tok"]));
  config.set("expert_feed_forward_length", read_size(json[width_key]));
}

void read_sigmoid_experts(const JsonValue& json, double usual_scale, HfConfig& config) {
  constexpr int64_t kSigmoid = 2;
  config.set("expert_count", read_size(json["n_routed_experts"]));
  config.set("expert_used_count", read_size(json["num_experts_per_tok"]));
  config.set("expert_feed_forward_length", read_size(json["moe_intermediate_size"]));
  config.set("expert_gating_func", kSigmoid);
  config.set("expert_group_count", read_size(json["n_group"], 1));
  config.set("expert_group_used_count", read_size(json["topk_group"], 1));
  config.set("expert_weights_norm", json["norm_topk_prob"].value_or(true));
  config.set("expert_weights_scale", read_positive(json["routed_scaling_factor"], usual_scale));
}

void interleave_heads(const HfConfig& config, ModelFile& model) {
  const int64_t size = config.head_size;
  for (Tensor& tensor : model.tensors) {
    if (!tensor.name_has(".attn_q.") && !tensor.name_has(".attn_k.")) continue;
    if (tensor.shape.back() % size != 0) {
      fail_damaged(model.path, fmt::format("tensor '{}' is not made of heads of size {}", tensor.name, size));
    }
    tensor = reorder_outputs(tensor, [size](int64_t output) {
      const int64_t within = output % size;
      return output - within + within / 2 + within % 2 * (size / 2);
    });
  }
}

void shift_norms(ModelFile& model, bool (*is_shifted)(const Tensor& norm)) {
  for (Tensor& tensor : model.tensors) {
    if (tensor.name.ends_with("_norm.weight") && is_shifted(tensor))
      tensor = widen(tensor, [](float weight) { return 1 + weight; });
  }
}

void convert_experts(const HfConfig& config, ModelFile& model) {
  stack_experts(model, config.get("expert_count"));
  split_gate_up(model, GateUpOrder::Halves);
}

HfConfig read_hf_config(const std::filesystem::path& folder) {
  refuse_rotated_weights(folder);
  const JsonValue whole = JsonValue::read(folder / "config.json");
  HfConfig config{.hf_class = &find_class(whole)};
  const JsonValue json = whole["text_config"] ? whole["text_config"] : whole;
  refuse_quantization(whole, *config.hf_class);
  refuse_unsupported(json, *config.hf_class);
  const HfDefaults& defaults = config.hf_class->defaults;
  config.gguf_name = config.hf_class->choose_gguf_name != nullptr ? config.hf_class->choose_gguf_name(json)
                                                                  : config.hf_class->gguf_name;
  config.layers = read_size(under_either_key(json, "num_hidden_layers", "n_layer"),
                            std::ssize(json["layers_block_type"].items()));
  config.vocabulary_size = read_size(json["vocab_size"], defaults.vocabulary);
  config.ties_embeddings =
      whole["tie_word_embeddings"].value_or(json["tie_word_embeddings"].value_or(defaults.ties_embeddings));
  const int64_t hidden_size = read_size(under_either_key(json, "hidden_size", "n_embd"));
  const int64_t context = read_size(json["max_position_embeddings"], defaults.context);

  config.metadata.set("general.architecture", std::string(config.gguf_name));
  config.set("block_count", config.layers);
  config.set("vocab_size", config.vocabulary_size);
  config.set("context_length", context);
  config.set("embedding_length", hidden_size);
  config.set("attention.layer_norm_rms_epsilon",
             json[config.hf_class->epsilon_key].value_or(defaults.epsilon));
  read_attention(json, hidden_size, config);
  if (config.hf_class->has_usual_rope) read_hf_rope(json, context, config);
  config.hf_class->read_settings(json, config);
  if (const auto path = folder / "generation_config.json"; exists(path))
    read_sampling(JsonValue::read(path), config.metadata);
  return config;
}

}  // namespace trivet
