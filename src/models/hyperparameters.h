#pragma once

#include <string_view>

#include "format/model_file.h"
#include "models/rotation.h"

namespace trivet {

inline constexpr std::string_view kEmbeddingTensor = "token_embd.weight";
inline constexpr std::string_view kRopeDivisorsTensor = "rope_freqs.weight";

struct Hyperparameters {
  int layers = 0;
  int width = 0;  ///< of the residual stream
  int feed_forward_width = 0;
  int heads = 0;
  int kv_heads = 0;
  int head_size = 0;
  int vocabulary = 0;
  int trained_context = 0;
  int window = 0;  ///< 0 if attention sees every earlier position
  float norm_epsilon = 0;
  float attention_scale = 0;
  Rotation rotation;

  int query_width() const { return heads * head_size; }
  int kv_width() const { return kv_heads * head_size; }
};

/// Throws if a value is out of range, or if the file has a setting that would not be honoured.
Hyperparameters read_hyperparameters(const ModelFile& file, std::string_view architecture);

}  // namespace trivet
