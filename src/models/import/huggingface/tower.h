// Presents the vision tower of a Hugging Face folder as llama.cpp's converter would write it.
#pragma once

#include <array>
#include <filesystem>
#include <span>
#include <string_view>

#include "files/json/value.h"
#include "files/model_file.h"
#include "models/import/huggingface/modules.h"

namespace trivet {

/// A folder on its way to an mmproj file. A family's TowerKind::import fills it in.
class HfTower {
 public:
  explicit HfTower(const std::filesystem::path& folder);

  /// Sets "clip.vision.`key`".
  void set(std::string_view key, Metadata::Value value);
  /// Sets the sizes that `vision` has under SigLIP's names. The fallbacks are transformers' for the class.
  void set_siglip_sizes(int64_t width, int64_t heads, int64_t image_side, int64_t patch_side);
  /// Throws unless the activation under this key is the GELU that all towers here have.
  void require_tanh_gelu(std::string_view key) const;
  /// Keeps the tensors whose names start with one of `prefixes`, after any "model.". In each name, every
  /// `hf` of `renames` in turn becomes its `gguf`.
  void take_tensors(std::initializer_list<std::string_view> prefixes, std::span<const ModuleName> renames);

  /// config.json, its `vision_config`, and the settings of the image processor.
  JsonValue config;
  JsonValue vision;
  JsonValue processor;
  ModelFile file;
};

/// For HfTower::take_tensors.
inline constexpr auto kSiglipRenames = std::to_array<ModuleName>({
    {"vision_tower.", "v."},
    {"v.vision_model.", "v."},
    {"vision_model.", "v."},
    {"embeddings.patch_embedding", "patch_embd"},
    {"embeddings.position_embedding", "position_embd"},
    {"post_layernorm", "post_ln"},
    {"encoder.layers", "blk"},
    {"layer_norm", "ln"},
    {"self_attn.", "attn_"},
    {"_proj.", "."},
    {"mlp.fc1", "ffn_up"},
    {"mlp.fc2", "ffn_down"},
});

/// Whether the folder's model has a vision tower, supported or not.
bool has_hf_tower(const std::filesystem::path& folder);
/// Reads no weights. Throws if the tower is not supported.
ModelFile read_hf_tower(const std::filesystem::path& folder);

}  // namespace trivet
