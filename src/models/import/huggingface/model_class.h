// How a family describes the model classes of transformers whose folders it imports.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "models/import/huggingface/modules.h"

namespace trivet {

struct HfConfig;
class JsonValue;
struct ModelFile;

/// The two ways in which config.json names a model.
struct HfName {
  std::string_view architecture;
  std::string_view model_type;
};

/// What transformers assumes where config.json is silent.
struct HfDefaults {
  int64_t context = 32768;
  /// For these two, 0 means that config.json must give the value.
  int64_t vocabulary = 0;
  int64_t heads = 0;
  /// 0: as many as there are query heads.
  int64_t kv_heads = 0;
  /// 0: the hidden size over the heads.
  int64_t head_size = 0;
  /// 0: the class does not read `sliding_window`.
  int64_t window = 0;
  double epsilon = 1e-6;
  double rope_base = 10000;
  /// 1: the class rotates whole heads, and does not read `partial_rotary_factor`.
  double rotated_share = 1;
  bool ties_embeddings = false;
};

struct HfClass {
  HfName text;
  /// The class that has this model under `text_config`, if there is one.
  HfName multimodal;
  std::string_view gguf_name;
  /// For a class that GGUF has several names for. It takes the place of `gguf_name`.
  std::string_view (*choose_gguf_name)(const JsonValue& json) = nullptr;

  /// What its layers have besides kAttentionModules.
  std::vector<std::span<const ModuleName>> modules;
  /// What it has outside the layers. These come before kTopModules.
  std::span<const ModuleName> top_modules;
  /// How the names of the vision tower's tensors start. The text model leaves them out.
  std::vector<std::string_view> vision_prefixes;
  /// What its MTP block has besides a layer, under "mtp.". If this is empty, the block is left out.
  std::span<const ModuleName> mtp_modules;

  /// Reads the settings that not every architecture has.
  void (*read_settings)(const JsonValue& json, HfConfig& config) = nullptr;
  /// Joins tensors, or moves them to the metadata, while they have transformers' names.
  void (*before_renaming)(ModelFile& model) = nullptr;
  /// If GGUF's tensors differ in more than their names, changes them. They come with GGUF's names.
  void (*convert)(const HfConfig& config, ModelFile& model) = nullptr;
  /// The `quant_method` that `convert` understands, if any.
  std::string_view quantization;

  /// The key that names the activation, and its spellings of the one that the network has.
  std::string_view activation_key = "hidden_act";
  std::vector<std::string_view> activations{"silu", "swish"};
  /// Whether `rope_parameters` may have a part for each type of layer. Only that of "full_attention" is read
  /// before `read_settings`.
  bool has_rope_by_layer_type = false;
  /// If false, `read_settings` reads the RoPE settings, or the class has none.
  bool has_usual_rope = true;
  /// Whether it reads LongRoPE, and `partial_rotary_factor` although it usually rotates whole heads.
  bool has_longrope = false;
  std::string_view epsilon_key = "rms_norm_eps";
  HfDefaults defaults;

  /// For a class whose layers are not under "model.layers.": a tensor's name as the modules above expect it,
  /// or empty to leave the tensor out.
  std::string (*usual_name)(std::string name) = nullptr;
  /// Whether a sentence-transformers folder makes an embedder of it.
  bool can_pool = false;
  /// If need be, changes the model once it has its name and its vocabulary.
  void (*finish)(ModelFile& model) = nullptr;
};

}  // namespace trivet
