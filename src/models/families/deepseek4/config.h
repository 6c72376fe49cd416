#pragma once

#include <vector>

#include "models/blocks/mixture.h"
#include "models/loading/hyperparameters.h"

namespace trivet::deepseek {

/// The ratio whose blocks overlap, and among which an indexer chooses. Other layers see all their blocks.
inline constexpr int kSparseRatio = 4;
inline constexpr int kHeavyRatio = 128;

struct AttentionConfig {
  int query_rank = 0;
  int window = 0;
  int output_groups = 0;
  int output_rank = 0;  ///< of each group
  int index_heads = 0;
  int index_size = 0;
  int chosen_blocks = 0;
  /// For each layer: the tokens in a block, or 0 if it sees only the window.
  std::vector<int> ratios;
  Rotation window_rotation;  ///< of the layers without blocks
  Rotation block_rotation;   ///< of every vector in the others
};

struct StreamConfig {
  int count = 0;
  int sinkhorn_iterations = 0;
  float epsilon = 0;
};

struct Config {
  AttentionConfig attention;
  StreamConfig streams;
  std::vector<MixtureOfExperts::Style> experts;  ///< for each layer
};

/// Also sets the model's heads. Throws if a setting is missing, or out of range.
Config read_config(Settings& settings, const ModelFile& file, Hyperparameters& model);

}  // namespace trivet::deepseek
