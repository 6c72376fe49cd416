#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "files/model_file.h"
#include "models/blocks/rotation.h"

namespace trivet {

inline constexpr std::string_view kEmbeddingTensor = "token_embd.weight";
inline constexpr std::string_view kRopeDivisorsTensor = "rope_freqs.weight";

struct HeadCounts {
  int heads = 0;
  int kv_heads = 0;
};

struct Hyperparameters {
  int layers = 0;
  int width = 0;  ///< of the residual stream
  int heads = 0;  ///< the most that any layer has
  /// For each layer, in a model with SelfAttention. A layer of another kind may have none.
  std::vector<HeadCounts> layer_heads;
  int head_size = 0;
  int chosen_experts = 0;  ///< the most that a token takes in any layer
  int vocabulary = 0;
  int trained_context = 0;
  int window = 0;  ///< 0 if attention sees every earlier position
  float norm_epsilon = 0;
  float attention_scale = 0;
  Rotation rotation;
  /// Of Pass::carried.
  std::vector<int> carried_widths;
  /// Whether one block's last mix of its streams and the next block's first are one op.
  bool fuses_hyper_connections = true;
  /// Why the model cannot be split by rows, or empty if it can.
  std::string row_split_obstacle;

  int query_width() const { return heads * head_size; }
};

// These throw if a value is out of range.

/// What every architecture has.
Hyperparameters read_hyperparameters(Settings& settings, const ModelFile& file);
/// The heads, the window and the rotation of SelfAttention.
void read_attention(Settings& settings, const ModelFile& file, Hyperparameters& model,
                    YarnRamp ramp = YarnRamp::Truncated);
int read_width(Settings& settings, std::string_view key);
/// A width for each layer.
std::vector<int> read_widths(Settings& settings, std::string_view key, int layers);

}  // namespace trivet
