#include "models/settings/hyperparameters.h"

#include <climits>

#include "base/fail.h"

namespace trivet {
namespace {

// Far beyond any real model, and small enough that no size overflows.
constexpr int kMaxLayers = 4096;
constexpr int kMaxVocabulary = 1 << 24;

int read_vocabulary(const ModelFile& file) {
  const int64_t rows = file.tensor(kEmbeddingTensor).rows();
  if (rows < 1 || rows > kMaxVocabulary) {
    fail("tensor {} has {} rows, but must have 1 to {}; the file is damaged", kEmbeddingTensor, rows,
         kMaxVocabulary);
  }
  return static_cast<int>(rows);
}

}  // namespace

Hyperparameters read_hyperparameters(Settings& settings) {
  Hyperparameters model;
  model.layers = settings.integer("block_count", 1, kMaxLayers);
  model.width = settings.integer("embedding_length", 1, kMaxWidth);
  model.trained_context = settings.integer("context_length", 1, INT_MAX);
  const bool has_layer_norms = settings.contains(kLayerNormEpsilonKey) && !settings.contains(kRmsEpsilonKey);
  model.norm_epsilon = settings.positive(has_layer_norms ? kLayerNormEpsilonKey : kRmsEpsilonKey);
  model.vocabulary = read_vocabulary(settings.file());
  return model;
}

}  // namespace trivet
