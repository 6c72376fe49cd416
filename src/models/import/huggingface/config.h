#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string_view>
#include <vector>

#include "files/json/value.h"
#include "files/metadata.h"
#include "models/import/huggingface/model_class.h"

namespace trivet {

struct Tensor;

/// A Hugging Face folder's config.json and generation_config.json, in GGUF's terms.
struct HfConfig {
  const HfClass* hf_class = nullptr;
  std::string_view gguf_name;
  Metadata metadata;
  int64_t layers = 0;
  /// The MTP blocks that are stored as further layers. They are left out.
  int64_t prediction_layers = 0;
  int64_t head_size = 0;
  int64_t vocabulary_size = 0;
  bool ties_embeddings = false;
  /// Tensors by their names, such as `rope_freqs.weight`, in which GGUF keeps what config.json says.
  std::map<std::string, std::vector<float>> vectors;

  /// Sets "ARCHITECTURE.`key`" in the metadata.
  void set(std::string_view key, Metadata::Value value);
  /// An integer that was set.
  int64_t get(std::string_view key) const;
};

/// Throws for any setting that Trivet would not honour.
HfConfig read_hf_config(const std::filesystem::path& folder);

// For the families' own importers.

/// A size that GGUF can store. Without a fallback it must be there.
int64_t read_size(const JsonValue& value, int64_t fallback = 0);
/// A number above 0. Without a fallback it must be there.
double read_positive(const JsonValue& value, double fallback = 0);

/// For each layer, the index among `known` of its entry in the list `types`. The older spellings "attention"
/// and "mamba" count as "full_attention" and "linear_attention".
std::vector<int64_t> read_layer_types(const JsonValue& types, const HfConfig& config,
                                      std::initializer_list<std::string_view> known);

/// Sets the KV heads to 0 in each layer whose type is not `attention`.
void keep_kv_heads_where(const std::vector<int64_t>& types, int64_t attention, HfConfig& config);

/// Throws unless `layer_types`, if it is there, repeats `pattern`.
void require_layer_types(const JsonValue& json, const std::vector<std::string_view>& pattern);
/// For a class whose layers all have full attention and a dense feed-forward network.
void read_dense_layers(const JsonValue& json, HfConfig& config);
/// Reads how many experts there are, how many a token takes, and their width, which is under `width_key`.
void read_experts(const JsonValue& json, std::string_view width_key, HfConfig& config);
/// The same with the router's settings, for a class that has DeepSeek-V3's router and its names.
void read_sigmoid_experts(const JsonValue& json, double usual_scale, HfConfig& config);
/// For an architecture with Rope::Pairing::Adjacent. transformers rotates halves, so this interleaves the two
/// halves of each head of q and k.
void interleave_heads(const HfConfig& config, ModelFile& model);
/// For a class whose norms multiply by 1 + weight. GGUF has the 1 added, in the tensors for which
/// `is_shifted`.
void shift_norms(ModelFile& model, bool (*is_shifted)(const Tensor& norm));

/// Gives the tensors of kExpertModules the form that they have in GGUF.
void convert_experts(const HfConfig& config, ModelFile& model);

}  // namespace trivet
