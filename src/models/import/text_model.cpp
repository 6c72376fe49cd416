#include "models/import/text_model.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/fail.h"
#include "models/families/registry.h"
#include "models/import/foreign_keys.h"
#include "models/import/rotated_weights.h"
#include "models/import/sibling_scales.h"

namespace trivet {
namespace {

void erase_tensors(ModelFile& model, std::string_view prefix) {
  std::erase_if(model.tensors, [&](const Tensor& tensor) { return tensor.name.starts_with(prefix); });
}

bool has_tensors(const ModelFile& model, std::string_view prefix) {
  return std::ranges::any_of(model.tensors,
                             [&](const Tensor& tensor) { return tensor.name.starts_with(prefix); });
}

void drop_vision_and_audio(ModelFile& model) {
  for (const std::string_view prefix : {"v.", "a.", "mm.", "model.vision_tower."})
    erase_tensors(model, prefix);
  std::vector<std::string> keys;
  for (const std::string_view start : {"vision", "audio.", "mm.", "image_token_", "spatial_merge_size"}) {
    const std::string prefix = model.key(start);
    for (const auto& [key, entry] : model.metadata.entries()) {
      if (key.starts_with(prefix)) keys.push_back(key);
    }
  }
  for (const std::string& key : keys) model.metadata.erase(key);
}

/// Some converters count the MTP blocks in `block_count`, and some do not. A block that is counted has
/// `nextn` tensors, or none at all.
void drop_prediction_blocks(ModelFile& model) {
  erase_tensors(model, "mtp.");
  const auto blocks = model.metadata.get_or<int64_t>(model.key("block_count"), 0);
  const auto extra = model.metadata.get_or<int64_t>(model.key("nextn_predict_layers"), 0);
  if (extra < 1 || extra >= blocks || extra > std::ssize(model.tensors)) return;
  model.metadata.erase(model.key("nextn_predict_layers"));
  if (!has_tensors(model, "blk.0.")) {
    fail("{} holds only a model's multi-token prediction (MTP) block; name the whole model's file",
         model.path.string());
  }

  const std::string first = fmt::format("blk.{}.", blocks - extra);
  const bool is_counted = has_tensors(model, first + "nextn.") || !has_tensors(model, first);
  const int64_t layers = is_counted ? blocks - extra : blocks;
  model.metadata.set(model.key("block_count"), layers);
  std::erase_if(model.tensors, [&](const Tensor& tensor) {
    const int64_t block = tensor.layer().value_or(-1);
    return block >= layers && block - layers < extra;
  });
}

}  // namespace

ModelFile text_model(ModelFile model) {
  mark_rotated_weights(model);
  check_foreign_keys(model);
  drop_vision_and_audio(model);
  drop_prediction_blocks(model);
  const Architecture* architecture =
      find_architecture(model.metadata.get_or<std::string>("general.architecture", ""));
  if (architecture != nullptr && architecture->prepare != nullptr) architecture->prepare(model);
  fold_sibling_scales(model);
  model.index_tensors();
  return model;
}

}  // namespace trivet
