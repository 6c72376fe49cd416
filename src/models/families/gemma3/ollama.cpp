#include <algorithm>
#include <array>
#include <string>

#include "files/vocabulary/keys.h"
#include "models/blocks/rope.h"
#include "models/families/gemma3/import.h"
#include "models/import/repairs.h"

namespace trivet::gemma3 {
namespace {

constexpr std::string_view kEpsilonKey = "attention.layer_norm_rms_epsilon";

/// Google's 4B, 12B and 27B divide positions by 8 in the layers without a window.
void restore_rope_scaling(ModelFile& model) {
  constexpr std::array<int64_t, 3> kLayersOfScaledModels{34, 48, kLayersOf27B};
  Metadata& metadata = model.metadata;
  const auto layers = metadata.get_or<int64_t>(model.key("block_count"), 0);
  if (metadata.contains(model.key("rope.scaling.type")) ||
      std::ranges::count(kLayersOfScaledModels, layers) == 0)
    return;
  metadata.set(model.key("rope.scaling.type"), "linear");
  metadata.set(model.key("rope.scaling.factor"), 8.0);
}

/// The lists may go on to a token for images, for which the embedding table has no row.
template <class Item>
void cut_list(Metadata& metadata, const char* key, size_t tokens) {
  const auto* list = metadata.find_if_type<std::vector<Item>>(key);
  if (list == nullptr || list->size() <= tokens) return;
  metadata.set(key, std::vector<Item>(list->begin(), list->begin() + static_cast<ptrdiff_t>(tokens)));
}

void repair_vocabulary(ModelFile& model) {
  namespace keys = tokenizer_keys;
  Metadata& metadata = model.metadata;
  if (!metadata.contains(keys::kAddSpace)) metadata.set(keys::kAddSpace, false);
  const Tensor* table = model.find(kEmbeddingTensor);
  if (table == nullptr) return;
  cut_list<std::string>(metadata, keys::kTokens, table->rows());
  cut_list<double>(metadata, keys::kScores, table->rows());
  cut_list<int64_t>(metadata, keys::kTypes, table->rows());
}

}  // namespace

void repair_ollama(ModelFile& model) {
  Metadata& metadata = model.metadata;
  // Ollama gives a text model a RoPE key of its own, and a multimodal one no epsilon.
  if (!metadata.contains(model.key("rope.local.freq_base")) && metadata.contains(model.key(kEpsilonKey)))
    return;

  rename_key(metadata, model.key("rope.global.freq_base"), model.key("rope.freq_base"));
  rename_key(metadata, model.key("rope.local.freq_base"), model.key(kWindowRopeBaseKey));
  metadata.erase(model.key("mm.tokens_per_image"));
  if (!metadata.contains(model.key(kEpsilonKey))) metadata.set(model.key(kEpsilonKey), 1e-6);
  restore_rope_scaling(model);
  repair_vocabulary(model);
}

}  // namespace trivet::gemma3
