#include "models/import/repairs.h"

#include <set>
#include <utility>
#include <vector>

#include "models/families/registry.h"

namespace trivet {

void apply_repairs(ModelFile& model) {
  const auto architecture = model.metadata.get_or<std::string>("general.architecture", "");
  for (const Family& family : families()) {
    for (const Repair& repair : family.repairs) {
      if (repair.architecture == architecture) repair.apply(model);
    }
  }
}

void rename_key(Metadata& metadata, const std::string& from, std::string to) {
  const auto found = metadata.entries().find(from);
  if (found == metadata.entries().end()) return;
  metadata.set(std::move(to), found->second.value, found->second.stored_type);
  metadata.erase(from);
}

void rename_endings(ModelFile& model, std::string_view from, std::string_view to) {
  std::set<std::string> taken;
  for (const Tensor& tensor : model.tensors) {
    if (tensor.name.ends_with(to)) taken.insert(tensor.name);
  }
  for (Tensor& tensor : model.tensors) {
    if (!tensor.name.ends_with(from)) continue;
    const std::string name = tensor.name_with(from, to);
    // Where both are there, the model's own check names the spare one.
    if (!taken.contains(name)) tensor.name = name;
  }
}

void repair_expert_keys(ModelFile& model) {
  Metadata& metadata = model.metadata;
  const std::string ollamas_key = model.key("norm_top_k_prob");
  const std::string usual_key = model.key("expert_weights_norm");
  // If the two differ, Ollama's stays, and the model refuses it.
  if (const bool* norm = metadata.find<bool>(ollamas_key);
      norm != nullptr && metadata.get_or(usual_key, *norm) == *norm) {
    rename_key(metadata, ollamas_key, usual_key);
  }
  for (const auto& [key, tensor] : {std::pair{"expert_feed_forward_length", "blk.0.ffn_down_exps.weight"},
                                    {"expert_shared_feed_forward_length", "blk.0.ffn_down_shexp.weight"}}) {
    const Tensor* down = model.find(tensor);
    if (down != nullptr && !metadata.contains(model.key(key))) metadata.set(model.key(key), down->columns());
  }
}

void rename_architecture(ModelFile& model, const std::string& name) {
  const std::string prefix = model.key("");
  std::vector<std::string> keys;
  for (const auto& [key, entry] : model.metadata.entries()) {
    if (key.starts_with(prefix)) keys.push_back(key);
  }
  model.metadata.set("general.architecture", name);
  for (const std::string& key : keys) rename_key(model.metadata, key, model.key(key.substr(prefix.size())));
}

}  // namespace trivet
