#include "models/import/huggingface/tower.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "files/reading/tensor_placement.h"
#include "files/safetensors/reader.h"
#include "models/families/registry.h"
#include "models/import/huggingface/config.h"

namespace trivet {
namespace {

/// Newer folders keep these settings within those of the whole processor.
JsonValue read_image_processor(const std::filesystem::path& folder) {
  if (const auto path = folder / "processor_config.json"; exists(path)) {
    if (JsonValue inner = JsonValue::read(path)["image_processor"]) return inner;
  }
  const auto path = folder / "preprocessor_config.json";
  if (exists(path)) return JsonValue::read(path);
  fail("{} has no preprocessor_config.json, which says how images are prepared; download the model again",
       folder.string());
}

std::vector<double> read_channel_values(const JsonValue& list, double fallback) {
  std::vector<double> values;
  for (const JsonValue& value : list.items()) values.push_back(value.as<double>());
  return values.empty() ? std::vector{fallback} : values;
}

const TowerKind& hf_tower_kind(const std::filesystem::path& folder) {
  const JsonValue type = JsonValue::read(folder / "config.json")["model_type"];
  for (const Family& family : families()) {
    for (const TowerKind& kind : family.towers) {
      if (std::ranges::count(kind.hf_model_types, type.value_or<std::string>("")) > 0) return kind;
    }
  }
  type.reject("whose vision tower is not supported");
}

}  // namespace

HfTower::HfTower(const std::filesystem::path& folder)
    : config(JsonValue::read(folder / "config.json")),
      vision(config["vision_config"]),
      processor(read_image_processor(folder)),
      file(read_safetensors(folder)) {
  set("projection_dim", read_size(config["text_config"]["hidden_size"]));
  const bool normalizes = processor["do_normalize"].value_or(true);
  set("image_mean", normalizes ? read_channel_values(processor["image_mean"], 0.5) : std::vector{0.0});
  set("image_std", normalizes ? read_channel_values(processor["image_std"], 0.5) : std::vector{1.0});
}

void HfTower::set(std::string_view key, Metadata::Value value) {
  file.metadata.set(fmt::format("clip.vision.{}", key), std::move(value));
}

void HfTower::set_siglip_sizes(int64_t width, int64_t heads, int64_t image_side, int64_t patch_side) {
  require_tanh_gelu("hidden_act");
  set("embedding_length", read_size(vision["hidden_size"], width));
  set("block_count", read_size(vision["num_hidden_layers"], 12));
  set("attention.head_count", read_size(vision["num_attention_heads"], heads));
  set("attention.layer_norm_epsilon", read_positive(vision["layer_norm_eps"], 1e-6));
  set("image_size", read_size(vision["image_size"], image_side));
  set("patch_size", read_size(vision["patch_size"], patch_side));
}

void HfTower::require_tanh_gelu(std::string_view key) const {
  const std::string wanted = "gelu_pytorch_tanh";
  if (vision[key].value_or(wanted) != wanted)
    vision[key].reject(fmt::format("but Trivet supports only \"{}\"", wanted));
}

void HfTower::take_tensors(std::initializer_list<std::string_view> prefixes,
                           std::span<const ModuleName> renames) {
  constexpr std::string_view kModel = "model.";
  std::vector<Tensor> kept;
  for (Tensor& tensor : file.tensors) {
    std::string& name = tensor.name;
    if (name.starts_with(kModel)) name.erase(0, kModel.size());
    if (std::ranges::none_of(prefixes, [&](std::string_view prefix) { return name.starts_with(prefix); }))
      continue;
    if (!is_weight_format(tensor.type)) fail("{} stores '{}' as integers", file.path.string(), name);
    for (const ModuleName& rename : renames) {
      if (tensor.name_has(rename.hf)) name = tensor.name_with(rename.hf, rename.gguf);
    }
    kept.push_back(std::move(tensor));
  }
  file.tensors = std::move(kept);
  check_names(file.tensors, file.path);
}

bool has_hf_tower(const std::filesystem::path& folder) {
  const auto path = folder / "config.json";
  return exists(path) && JsonValue::read(path)["vision_config"];
}

ModelFile read_hf_tower(const std::filesystem::path& folder) {
  const TowerKind& kind = hf_tower_kind(folder);
  HfTower tower(folder);
  tower.set("projector_type", std::string(kind.projector));
  kind.import(tower);
  return std::move(tower.file);
}

}  // namespace trivet
