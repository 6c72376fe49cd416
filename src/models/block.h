// What the engine runs. A model is a list of blocks, and the engine knows nothing else of its arithmetic.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "models/activation_layout.h"
#include "models/expert_offload.h"
#include "ops/ops.h"

namespace trivet {

/// Where a result goes: [tokens][the model's width].
struct Destination {
  float* rows = nullptr;
  bool accumulate = false;  ///< whether the result is added to the rows, or replaces them
};

/// The tokens of one step on their way through a device's blocks. Pointers address that device's memory.
struct Pass {
  Ops* ops = nullptr;
  int tokens = 0;
  const int32_t* ids = nullptr;  ///< [tokens]
  /// [tokens][the model's width]: the hidden states, which in most models are the residual stream.
  float* hidden = nullptr;
  const ActivationLayout* layout = nullptr;
  /// Whether the caller gave the tokens' embeddings. They are in `hidden` before the first block runs.
  bool has_input_rows = false;

  /// The step's sequences, for blocks that mix tokens.
  RaggedBatch batch;
  /// The same with the page table of the window caches.
  RaggedBatch window_batch;
  /// For M-RoPE, if the tokens are an image's: their positions in time, by row and by column.
  AxisPositions grid_positions;
  /// Whether the step verifies drafts and must leave recurrent state as it is. See ModelMemory::on_commit.
  bool is_tentative = false;
  /// [tokens]: RaggedBatch::last_visible for the layers whose window reaches both ways.
  const int32_t* last_in_window = nullptr;
  /// [tokens]: 1 in the second text of a pair, and otherwise 0.
  const int32_t* segments = nullptr;

  /// In a row split: zeroed rows for this device's term of a sum over all devices. Otherwise null.
  float* partial_sum = nullptr;
  /// For a head: [tokens][Head::width].
  float* output = nullptr;
  /// For blocks that called ModelMemory::offload.
  ExpertOffload* offload = nullptr;

  /// The array that has this index in Network::carried_widths.
  float* carried(int index) const { return hidden + layout->start(1 + index, tokens); }
  /// Where a shard of the weights puts its part of a result that belongs in `whole`.
  Destination shard_destination(Destination whole) const {
    return partial_sum != nullptr ? Destination{partial_sum, true} : whole;
  }
};

/// A piece of the forward pass, with its weights. Its functions queue ops, and wait only if it `needs_host`.
class Block {
 public:
  virtual ~Block() = default;

  virtual void forward(const Pass& pass) const = 0;

  /// In a row split, a block with a shard of its weights stops at the end of `forward`, having written only
  /// Pass::partial_sum. This says where the engine puts the sum of all devices' terms. Other blocks run whole
  /// on every device.
  virtual std::optional<Destination> sum_destination(const Pass& /*pass*/) const { return std::nullopt; }
  /// The rest of the block, which sees that sum.
  virtual void resume(const Pass& /*pass*/) const {}

  /// Whether a token's result depends on other tokens. After the model's last such block, only the tokens
  /// whose output is wanted go on.
  virtual bool mixes_tokens() const { return false; }
  /// Whether `forward` waits for the device and has the host decide what to queue. Such a block cannot be
  /// recorded, so it breaks a decode step into segments.
  virtual bool needs_host() const { return false; }
};

/// For blocks that wrap a sublayer, which need say nothing if it never needs the host.
template <class F>
bool sublayer_needs_host(const F& sublayer) {
  if constexpr (requires { sublayer.needs_host(); }) return sublayer.needs_host();
  return false;
}

using BlockPtr = std::shared_ptr<const Block>;
using Blocks = std::vector<BlockPtr>;

}  // namespace trivet
