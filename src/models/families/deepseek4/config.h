#pragma once

#include <memory>
#include <vector>

#include "models/blocks/mixture_of_experts.h"
#include "models/blocks/rope.h"

namespace trivet::deepseek4 {

/// The ratio whose blocks overlap, and among which an indexer chooses. Other layers see all their blocks.
inline constexpr int kSparseRatio = 4;
inline constexpr int kHeavyRatio = 128;

struct AttentionConfig {
  int heads = 0;
  int head_size = 0;
  int query_rank = 0;
  int window = 0;
  int output_groups = 0;
  int output_rank = 0;  ///< of each group
  int index_heads = 0;
  int index_size = 0;
  int chosen_blocks = 0;
  /// For each layer: the tokens in a block, or 0 if it sees only the window.
  std::vector<int> ratios;
  std::shared_ptr<const RopeTable> window_rope;  ///< of the layers without blocks
  std::shared_ptr<const RopeTable> block_rope;   ///< of the other layers

  int query_width() const { return heads * head_size; }
};

struct StreamConfig {
  int count = 0;
  int sinkhorn_iterations = 0;
  float epsilon = 0;
  bool is_fused = true;  ///< see ModelOptions
};

struct Config {
  AttentionConfig attention;
  StreamConfig streams;
  std::vector<MixtureOfExperts::Spec> experts;  ///< for each layer
};

/// Throws if a setting is missing, or out of range.
Config read_config(const ModelSource& source);

}  // namespace trivet::deepseek4
