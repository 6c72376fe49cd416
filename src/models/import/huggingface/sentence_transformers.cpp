#include "models/import/huggingface/sentence_transformers.h"

#include <algorithm>
#include <array>

#include "base/fail.h"
#include "base/printable.h"
#include "files/safetensors/reader.h"
#include "files/vocabulary/keys.h"
#include "models/import/huggingface/config.h"
#include "models/settings/pooling_keys.h"

namespace trivet {
namespace {

namespace fs = std::filesystem;

/// A pooling's name under "pooling_mode", and the flag that older folders have for it.
struct PoolingMode {
  std::string_view name;
  std::string_view flag;
  PoolingType type;
};

constexpr std::array kPoolingModes{
    PoolingMode{"mean", "pooling_mode_mean_tokens", PoolingType::Mean},
    PoolingMode{"cls", "pooling_mode_cls_token", PoolingType::First},
    PoolingMode{"lasttoken", "pooling_mode_lasttoken", PoolingType::Last},
};

PoolingType read_pooling_mode(const JsonValue& json) {
  constexpr std::string_view kComplaint =
      "but Trivet pools in one way: by the mean, the first token or the last";
  PoolingType type = PoolingType::None;
  for (const auto& [key, value] : json.members()) {
    const bool is_name = key == "pooling_mode";
    if (!is_name && (!key.starts_with("pooling_mode_") || !value.value_or(false))) continue;
    const auto* mode = std::ranges::find(kPoolingModes, is_name ? value.as<std::string>() : key,
                                         is_name ? &PoolingMode::name : &PoolingMode::flag);
    if (mode == kPoolingModes.end() || (type != PoolingType::None && type != mode->type))
      value.reject(kComplaint);
    type = mode->type;
  }
  if (type == PoolingType::None) json["pooling_mode"].reject(kComplaint);
  return type;
}

fs::path module_folder(const JsonValue& module, const ModelFile& model) {
  const auto name = module["path"].as<std::string>();
  if (name.empty() || name.starts_with('.') || name.find('/') != std::string::npos || name != printable(name))
    module["path"].reject("but must name a folder within the model's");
  if (!exists(model.path / name / "config.json"))
    fail("a part of the model is missing; download {}", (model.path / name).string());
  return model.path / name;
}

void add_dense_module(const fs::path& folder, std::string_view name, ModelFile& model) {
  const JsonValue json = JsonValue::read(folder / "config.json");
  if (!json["activation_function"].value_or<std::string>("").ends_with(".Identity"))
    json["activation_function"].reject("but Trivet supports only Identity");
  ModelFile dense = read_safetensors(folder);
  for (Tensor& tensor : dense.tensors) {
    if (tensor.name != "linear.weight" && tensor.name != "linear.bias")
      fail("{} has the tensor '{}', which Trivet does not support", folder.string(), printable(tensor.name));
    tensor.name = tensor.name_with("linear", name);
  }
  model.append(std::move(dense));
  model.metadata.set(model.key(fmt::format("{}_feat_in", name)), read_size(json["in_features"]));
  model.metadata.set(model.key(fmt::format("{}_feat_out", name)), read_size(json["out_features"]));
}

void read_text_settings(ModelFile& model) {
  if (const fs::path path = model.path / "config_sentence_transformers.json"; exists(path)) {
    const JsonValue json = JsonValue::read(path);
    const JsonValue name = json["default_prompt_name"];
    if (name && !json["prompts"][name.as<std::string>()].value_or<std::string>("").empty())
      name.reject(
          "but Trivet puts no prompt before a text; remove that setting, and send the prompt yourself");
  }
  if (const fs::path path = model.path / "sentence_bert_config.json"; exists(path)) {
    const JsonValue json = JsonValue::read(path);
    if (json["max_seq_length"])
      model.metadata.set(tokenizer_keys::kMaxLength, read_size(json["max_seq_length"]));
    if (json["do_lower_case"].value_or(false)) model.metadata.set(tokenizer_keys::kLowercase, true);
  }
}

}  // namespace

void read_sentence_transformers(ModelFile& model) {
  // A reranker's own head says how it pools.
  if (model.metadata.contains(model.key(kPoolingKey)) || !exists(model.path / "modules.json")) return;
  size_t dense_modules = 0;
  bool is_normalized = false;
  for (const JsonValue& module : JsonValue::read(model.path / "modules.json").items()) {
    const auto type = module["type"].as<std::string>();
    const bool is_pooled = model.metadata.contains(model.key(kPoolingKey));
    if (type.ends_with(".Pooling") && !is_pooled) {
      const PoolingType pooling =
          read_pooling_mode(JsonValue::read(module_folder(module, model) / "config.json"));
      model.metadata.set(model.key(kPoolingKey), static_cast<int64_t>(pooling));
    } else if (type.ends_with(".Dense") && is_pooled && !is_normalized &&
               dense_modules < kDenseMatrices.size()) {
      add_dense_module(module_folder(module, model), kDenseMatrices.at(dense_modules++), model);
    } else if (type.ends_with(".Normalize")) {
      is_normalized = true;
    } else if (!type.ends_with(".Transformer")) {
      module["type"].reject("which Trivet does not support in that place");
    }
  }
  read_text_settings(model);
}

}  // namespace trivet
