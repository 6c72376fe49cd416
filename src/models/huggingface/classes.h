// What Trivet knows about each of transformers' model classes. A new one is a row in kHfArchitectures.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "models/huggingface/modules.h"

namespace trivet {

struct HfConfig;
class JsonValue;
struct ModelFile;

/// The names that config.json may give a model.
struct HfClass {
  std::string_view name;
  std::string_view model_type;
};

struct HfArchitecture {
  HfClass text;
  /// The class that has this model under `text_config`, if there is one.
  HfClass multimodal;
  std::string_view gguf_name;
  /// What its layers have besides kAttentionModules and the norm before the feed-forward network.
  std::array<std::span<const ModuleName>, 4> modules;
  std::string_view feed_forward_norm = "ffn_norm";
  /// Reads the settings that not every architecture has.
  void (*read_settings)(const JsonValue& json, HfConfig& config) = nullptr;
  /// If GGUF's tensors differ in more than their names, changes them. They come with GGUF's names.
  void (*convert)(const HfConfig& config, ModelFile& model) = nullptr;
  /// The `quant_method` that `convert` understands, if any.
  std::string_view quantization;

  // What transformers assumes where config.json is silent.
  int64_t default_context = 32768;
  /// 0: the hidden size over the heads.
  int64_t default_head_size = 0;
  /// 0: the class does not read `sliding_window`.
  int64_t default_window = 0;
  double default_epsilon = 1e-6;
  double default_rope_base = 10000;
  /// 1: the class rotates whole heads, and does not read `partial_rotary_factor`.
  double default_rotated_share = 1;
};

// Each family has a file, such as hf_llama.cpp.
void read_llama_settings(const JsonValue& json, HfConfig& config);
void convert_llama(const HfConfig& config, ModelFile& model);
void read_qwen3_moe_settings(const JsonValue& json, HfConfig& config);
void convert_qwen3_moe(const HfConfig& config, ModelFile& model);
void read_qwen35_settings(const JsonValue& json, HfConfig& config);
void convert_qwen35(const HfConfig& config, ModelFile& model);
void read_qwen35_moe_settings(const JsonValue& json, HfConfig& config);
void convert_qwen35_moe(const HfConfig& config, ModelFile& model);
void read_gpt_oss_settings(const JsonValue& json, HfConfig& config);
void convert_gpt_oss(const HfConfig& config, ModelFile& model);

inline constexpr std::array kHfArchitectures{
    HfArchitecture{.text = {"LlamaForCausalLM", "llama"},
                   .gguf_name = "llama",
                   .modules = {kDenseModules},
                   .read_settings = read_llama_settings,
                   .convert = convert_llama,
                   .default_context = 2048},
    HfArchitecture{.text = {"MistralForCausalLM", "mistral"},
                   .gguf_name = "llama",
                   .modules = {kDenseModules},
                   .read_settings = read_llama_settings,
                   .convert = convert_llama,
                   .default_context = 131072,
                   .default_window = 4096},
    HfArchitecture{.text = {"Qwen2ForCausalLM", "qwen2"},
                   .gguf_name = "qwen2",
                   .modules = {kDenseModules},
                   .read_settings = read_llama_settings},
    HfArchitecture{.text = {"Qwen3ForCausalLM", "qwen3"},
                   .gguf_name = "qwen3",
                   .modules = {kHeadNormModules, kDenseModules},
                   .read_settings = read_llama_settings,
                   .default_head_size = 128},
    HfArchitecture{.text = {"Qwen3MoeForCausalLM", "qwen3_moe"},
                   .gguf_name = "qwen3moe",
                   .modules = {kHeadNormModules, kExpertModules},
                   .read_settings = read_qwen3_moe_settings,
                   .convert = convert_qwen3_moe},
    HfArchitecture{.text = {"Qwen3_5ForCausalLM", "qwen3_5_text"},
                   .multimodal = {"Qwen3_5ForConditionalGeneration", "qwen3_5"},
                   .gguf_name = "qwen35",
                   .modules = {kHeadNormModules, kDeltaNetModules, kDenseModules},
                   .feed_forward_norm = "post_attention_norm",
                   .read_settings = read_qwen35_settings,
                   .convert = convert_qwen35,
                   .default_head_size = 256,
                   .default_rotated_share = 0.25},
    HfArchitecture{.text = {"Qwen3_5MoeForCausalLM", "qwen3_5_moe_text"},
                   .multimodal = {"Qwen3_5MoeForConditionalGeneration", "qwen3_5_moe"},
                   .gguf_name = "qwen35moe",
                   .modules = {kHeadNormModules, kDeltaNetModules, kExpertModules, kSharedExpertModules},
                   .feed_forward_norm = "post_attention_norm",
                   .read_settings = read_qwen35_moe_settings,
                   .convert = convert_qwen35_moe,
                   .default_head_size = 256,
                   .default_rotated_share = 0.25},
    HfArchitecture{.text = {"GptOssForCausalLM", "gpt_oss"},
                   .gguf_name = "gpt-oss",
                   .modules = {kGptOssModules},
                   .feed_forward_norm = "post_attention_norm",
                   .read_settings = read_gpt_oss_settings,
                   .convert = convert_gpt_oss,
                   .quantization = "mxfp4",
                   .default_context = 131072,
                   .default_head_size = 64,
                   .default_window = 128,
                   .default_epsilon = 1e-5,
                   .default_rope_base = 150000},
};

}  // namespace trivet
