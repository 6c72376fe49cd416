// Random models that are built in memory.
#pragma once

#include <string>

#include "files/model_file.h"

namespace trivet::test {

/// The architecture is llama, qwen2, qwen3, qwen35, gemma3, gpt-oss or deepseek4. The last two have four
/// experts, and deepseek4 needs one KV head. The default sizes are awkward on purpose, and suit the
/// formats with blocks of 32.
struct ModelShape {
  std::string architecture = "llama";
  TensorType type = TensorType::F32;
  int layers = 3;
  int width = 64;
  int feed_forward_width = 96;
  int heads = 6;
  int kv_heads = 2;
  int head_size = 32;
  int vocabulary = 301;
  int context = 256;
  /// For gemma3 and gpt-oss.
  int window = 24;
  bool tied = false;
  /// Leaves the tensors without data, which planning must not need.
  bool header_only = false;
};

ModelFile tiny_model(const ModelShape& shape = {});

/// The header of Qwen3-8B, with every matrix in Q4_K.
ModelFile large_header();

/// Adds a vector, or replaces the one of this name.
void set_vector(ModelFile& file, const std::string& name, std::vector<float> values);

}  // namespace trivet::test
