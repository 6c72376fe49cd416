#include "models/loading/ollama.h"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "base/fail.h"
#include "files/reading/tensor_placement.h"
#include "files/views/expert_tensors.h"

namespace trivet {
namespace {

using Integers = std::vector<int64_t>;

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

/// Null if the key is absent, or holds anything else.
const Integers* find_list(const Metadata& metadata, const std::string& key) {
  const auto found = metadata.entries().find(key);
  return found != metadata.entries().end() ? std::get_if<Integers>(&found->second.value) : nullptr;
}

/// Ollama repeats the key length as `head_dim`. Its converter derives the rotated dimensions from the model's
/// width without looking at that, though a Llama always rotates whole heads.
void apply_head_dim(Metadata& metadata) {
  constexpr std::string_view kHeadDimKey = "llama.attention.head_dim";
  const auto head_size = metadata.get_or<int64_t>(kHeadDimKey, 0);
  // If the two differ, the key stays, and the model refuses it.
  if (head_size < 1 || metadata.get_or("llama.attention.key_length", head_size) != head_size) return;
  metadata.erase(kHeadDimKey);
  metadata.set("llama.attention.key_length", head_size);
  const auto heads = metadata.get_or<int64_t>("llama.attention.head_count", 0);
  const auto width = metadata.get_or<int64_t>("llama.embedding_length", 0);
  if (heads > 0 && metadata.get_or<int64_t>("llama.rope.dimension_count", 0) == width / heads)
    metadata.set("llama.rope.dimension_count", head_size);
}

/// Ollama has its own name for `expert_weights_norm`, and may leave the experts' widths to their tensors.
void normalize_experts(ModelFile& model) {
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

/// The KV heads may be listed by layer, with 0 for those of the delta net.
void collapse_kv_heads(ModelFile& model) {
  const std::string key = model.key("attention.head_count_kv");
  const Integers* counts = find_list(model.metadata, key);
  if (counts == nullptr || counts->empty()) return;
  const int64_t most = std::ranges::max(*counts);
  if (std::ranges::all_of(*counts, [&](int64_t count) { return count == 0 || count == most; }))
    model.metadata.set(key, most);
}

void normalize_qwen35(ModelFile& model) {
  Metadata& metadata = model.metadata;
  if (!metadata.get_or(model.key("ssm.v_head_reordered"), true)) {
    fail("{} keeps its delta net's value heads in an order that Trivet does not read; convert it again",
         model.path.string());
  }
  for (const std::string_view key :
       {"ssm.v_head_reordered", "mrope_sections", "rope.mrope_section", "rope.mrope_interleaved"}) {
    metadata.erase(model.key(key));
  }
  const std::string sections_key = model.key("rope.dimension_sections");
  if (const Integers* sections = find_list(metadata, sections_key);
      sections != nullptr && sections->size() == 3) {
    metadata.set(sections_key, Integers{(*sections)[0], (*sections)[1], (*sections)[2], 0});
  }
  collapse_kv_heads(model);
  normalize_experts(model);
  rename_endings(model, ".ssm_dt", ".ssm_dt.bias");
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

void normalize_gptoss(ModelFile& model) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 4> kEndings{{
      {".attn_out.weight", ".attn_output.weight"},
      {".attn_out.bias", ".attn_output.bias"},
      {".attn_sinks", ".attn_sinks.weight"},
      {".ffn_norm.weight", ".post_attention_norm.weight"},
  }};
  rename_architecture(model, "gpt-oss");
  for (const auto& [from, to] : kEndings) rename_endings(model, from, to);
  split_gate_up(model, GateUpOrder::Alternating);
  check_names(model.tensors, model.path);

  Metadata& metadata = model.metadata;
  if (!metadata.contains(model.key("rope.scaling.type")))
    metadata.set(model.key("rope.scaling.type"), "yarn");
  normalize_experts(model);
}

}  // namespace

void normalize_ollama(ModelFile& model) {
  const auto architecture = model.metadata.get_or<std::string>("general.architecture", "");
  if (architecture == "llama") apply_head_dim(model.metadata);
  if (architecture == "qwen35" || architecture == "qwen35moe") normalize_qwen35(model);
  if (architecture == "qwen3moe") normalize_experts(model);
  if (architecture == "gptoss") normalize_gptoss(model);
}

}  // namespace trivet
