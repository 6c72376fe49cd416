#include "models/loading/hyperparameters.h"

#include <algorithm>
#include <climits>
#include <cmath>

#include "base/fail.h"
#include "ops/ops.h"

namespace trivet {
namespace {

// Far beyond any real model, and small enough that no size overflows.
constexpr int kMaxLayers = 4096;
constexpr int kMaxHeads = 4096;
constexpr int kMaxWidth = 1 << 20;
constexpr int kMaxVocabulary = 1 << 24;

int read_vocabulary(const ModelFile& file) {
  const int64_t rows = file.tensor(kEmbeddingTensor).rows();
  if (rows < 1 || rows > kMaxVocabulary) {
    fail("tensor {} has {} rows, but must have 1 to {}; the file is damaged", kEmbeddingTensor, rows,
         kMaxVocabulary);
  }
  return static_cast<int>(rows);
}

void read_heads(Settings& settings, Hyperparameters& model) {
  constexpr std::string_view kHeadsKey = "attention.head_count";
  constexpr std::string_view kKvHeadsKey = "attention.head_count_kv";
  const std::vector<int> heads = settings.integers_by_layer(kHeadsKey, model.layers, 0, kMaxHeads);
  const std::vector<int> kv_heads = settings.contains(kKvHeadsKey)
                                        ? settings.integers_by_layer(kKvHeadsKey, model.layers, 0, kMaxHeads)
                                        : heads;
  model.heads = std::ranges::max(heads);
  if (model.heads == 0) settings.refuse(kHeadsKey, "is 0");
  for (int layer = 0; layer < model.layers; ++layer) {
    if (kv_heads[layer] > 0 && heads[layer] % kv_heads[layer] != 0) {
      settings.refuse(kKvHeadsKey, fmt::format("is {}, which does not divide the {} heads", kv_heads[layer],
                                               heads[layer]));
    }
    model.layer_heads.push_back({heads[layer], kv_heads[layer]});
  }
}

}  // namespace

int read_width(Settings& settings, std::string_view key) { return settings.integer(key, 1, kMaxWidth); }

std::vector<int> read_widths(Settings& settings, std::string_view key, int layers) {
  return settings.integers_by_layer(key, layers, 1, kMaxWidth);
}

Hyperparameters read_hyperparameters(Settings& settings, const ModelFile& file) {
  Hyperparameters model;
  model.layers = settings.integer("block_count", 1, kMaxLayers);
  model.width = read_width(settings, "embedding_length");
  model.trained_context = settings.integer("context_length", 1, INT_MAX);
  model.norm_epsilon = settings.positive("attention.layer_norm_rms_epsilon");
  model.vocabulary = read_vocabulary(file);
  return model;
}

void read_attention(Settings& settings, const ModelFile& file, Hyperparameters& model, YarnRamp ramp) {
  read_heads(settings, model);
  model.head_size = settings.multiple("attention.key_length", 2, kMaxHeadSize, model.width / model.heads);
  if (settings.integer("attention.value_length", 1, INT_MAX, model.head_size) != model.head_size) {
    settings.refuse("attention.value_length", "differs from the key length, which is not supported");
  }
  if (!settings.flag("attention.causal", true)) {
    settings.refuse("attention.causal", "is false, so the model cannot generate text");
  }
  model.window = settings.integer("attention.sliding_window", 0, INT_MAX, 0);
  if (model.window == 0) settings.ignore(kWindowRopeBaseKey);
  model.attention_scale =
      settings.positive("attention.scale", 1 / std::sqrt(static_cast<float>(model.head_size)));
  model.rotation = read_rotation(settings, model.head_size, model.trained_context,
                                 file.find(kRopeDivisorsTensor), kRopeBaseKey, ramp);
}

}  // namespace trivet
