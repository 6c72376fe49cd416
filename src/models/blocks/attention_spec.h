#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "models/blocks/rope.h"
#include "models/settings/model_source.h"
#include "ops/ops.h"

namespace trivet {

/// The attention of one layer.
struct AttentionSpec {
  enum class Mask : uint8_t {
    Causal,
    /// Causal, but the tokens of a bidirectional run, such as those of an image, all see each other.
    BidirectionalRuns,
    /// An encoder's: a text is one bidirectional run. In a layer with a window, a token sees
    /// TokenRun::lookahead positions ahead.
    Encoder,
  };

  int heads = 0;
  int kv_heads = 0;
  int key_size = 0;
  int value_size = 0;  ///< even, and at most `key_size`
  float scale = 0;     ///< multiplies the scores

  std::shared_ptr<const RopeTable> rope;
  Rope::Pairing pairing = Rope::Pairing::Halves;

  Mask mask = Mask::Causal;
  /// If not 0, a token sees back only so many positions, its own among them.
  int window = 0;
  /// Whether the cache keeps positions that have left the window. That takes more memory, but a sequence can
  /// then go back to any position.
  bool keeps_all_positions = false;
  /// The name of the KV cache that the layer reads.
  std::string cache;
  /// If false, an earlier layer fills that cache, and this one computes only queries.
  bool fills_cache = true;

  /// Each head of q and k goes through an RMS norm before RoPE.
  bool norms_heads = false;
  /// `attn_q` gives a gate after each query, whose sigmoid multiplies the head's result.
  bool gated = false;
  bool has_sinks = false;
  /// As `gated`, but the gates come from a matrix of their own, `attn_gate`.
  bool has_gate_matrix = false;
  /// The layer has no `attn_v`. Its values are its keys, before their norm and RoPE.
  bool takes_values_from_keys = false;
  /// Each head of v goes through an RMS norm without a weight.
  bool norms_values = false;
  QueryTemperature temperature;
  /// If false, the layer has no `attn_norm`.
  bool norms_input = true;
};

/// A spec for each layer: `common`, with the heads, sizes, scale, window and RoPE from the file. All layers
/// get the window, whose caches keep all positions.
std::vector<AttentionSpec> read_attention(const ModelSource& source, AttentionSpec common = {},
                                          const RopeDefaults& rope = {});

/// For a model in which only some layers have the window. Unless the file gives a pattern, every `period`th
/// layer gets full attention. The others evict the positions that leave their window, and get `window_rope`
/// if that is not null.
void alternate_windows(const ModelSource& source, std::vector<AttentionSpec>& layers, int period,
                       const std::shared_ptr<const RopeTable>& window_rope);

}  // namespace trivet
