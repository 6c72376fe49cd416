// The ops of a gated delta net and of Mamba-2: a short causal convolution, the update of a state, and the
// gated norm after it.
//
// They serve the engine and the kernel library, so arrays come with strides, which count values. Every type
// is F32, F16 or BF16. Arithmetic is f32 unless an op says otherwise. Scratch memory may hold anything, and
// starts on a multiple of 16 bytes.
#pragma once

#include "base/arithmetic.h"
#include "ops/ops.h"

namespace trivet {

/// The sequences of a call: which tokens and which slot of state each one has. No two share a slot.
///
/// A sequence is padding if its slot is `pad_slot` or lies outside 0 to slot_count - 1. Padding touches no
/// state. Neither does a sequence without tokens.
struct Runs {
  int sequences = 0;
  int tokens = 0;   ///< of all sequences together
  int longest = 0;  ///< no sequence has more tokens. Without `starts`, each has exactly this many.
  /// [sequences + 1], or null: each sequence's first token, then the end of the last. They never decrease,
  /// and are clamped to 0 to `tokens`. Without them, arrays are indexed by sequence and by token within it.
  const int32_t* starts = nullptr;
  const int32_t* slots = nullptr;  ///< [sequences], or null if sequence i has slot i
  int slot_count = 0;
  int pad_slot = -1;
  /// Whether sequences start from the state in their slots. Otherwise they start from zeros.
  bool resume = true;
  const uint8_t* resumes = nullptr;  ///< [sequences], or null. Takes the place of `resume`.
};

inline Runs runs_of(const RaggedBatch& batch, int slot_count) {
  return {.sequences = batch.sequences,
          .tokens = batch.tokens,
          .longest = batch.longest_run,
          .starts = batch.run_starts,
          .slots = batch.slots,
          .slot_count = slot_count};
}

/// An array with a row for each token. A row's items are channels or heads; a head's values are contiguous.
template <class Void>
struct TokenRows {
  Void* data = nullptr;
  int64_t token_stride = 0;
  int64_t item_stride = 1;
  int64_t sequence_stride = 0;  ///< unused where there are `Runs::starts`
};

/// A vector of parameters, without gaps.
struct TypedValues {
  const void* data = nullptr;
  TensorType type = TensorType::F32;
};

/// The latest inputs of each channel, oldest first: [slots][channels][cells].
struct ConvState {
  void* data = nullptr;
  int64_t slot_stride = 0;
  int64_t channel_stride = 0;
  int64_t cell_stride = 0;
};

/// For each channel, with u the width - 1 inputs before a sequence followed by its own:
/// out[t] = bias + sum over k of weight[k] * u[t + k], and then SiLU if asked for.
/// The outputs of padding stay as they were.
struct Conv {
  static constexpr int kMaxWidth = 4;

  TensorType type = TensorType::F32;  ///< of every array
  Runs runs;
  int channels = 0;
  int width = 0;  ///< 2 to kMaxWidth
  TokenRows<const void> x;
  TokenRows<void> out;  ///< either x itself, or not overlapping it
  const void* weight = nullptr;
  int64_t weight_channel_stride = 0;
  int64_t weight_tap_stride = 1;
  const void* bias = nullptr;  ///< [channels], or null
  bool silu = false;
  ConvState state;
};

/// The convolution for prompts, parallel over time. The first width - 1 cells of a slot end as the last
/// values of u. Without a state, every sequence starts from zeros, and only `pad_slot` marks padding.
struct ConvOp : Conv {
  void* scratch = nullptr;  ///< `conv_scratch_bytes`
};

/// The convolution for decode: a few tokens of each sequence, in one launch. The state has `cells` >= width -
/// 1 cells, and is always read. The tokens are appended to it, and its oldest cells drop out.
struct ConvUpdateOp : Conv {
  int cells = 0;
  /// [sequences], or null. Makes the state a ring, in which token t goes to cell (lengths[i] + t) mod cells.
  const int32_t* lengths = nullptr;
};

/// Sequences may be cut into tiles of this many tokens or more, whose histories are set aside first.
inline constexpr int kConvTileTokens = 32;

/// The scratch that a ConvOp needs. It is also enough for fewer tokens or sequences.
inline size_t conv_scratch_bytes(TensorType type, int tokens, int sequences, int channels) {
  const size_t tiles = static_cast<size_t>(tokens / kConvTileTokens) + static_cast<size_t>(sequences);
  return tiles * (Conv::kMaxWidth - 1) * round_up(row_bytes(type, channels), 16);
}

/// A convolution in F32 whose taps lie `dilation` tokens apart. For each channel, with u the `cells()` inputs
/// before a sequence followed by its own: out[t] += silu(sum over k of weight[k] * u[t + k * dilation]).
/// The state ends as the last values of u. The outputs of padding stay as they were.
struct DilatedConvOp {
  RaggedBatch batch;
  int channels = 0;
  int width = 0;  ///< 2 to Conv::kMaxWidth
  int dilation = 1;
  const float* x = nullptr;       ///< [tokens][channels]
  const float* weight = nullptr;  ///< [channels][width]
  float* out = nullptr;           ///< [tokens][channels], not overlapping x
  float* state = nullptr;         ///< [slots][cells()][channels], oldest first
  int64_t slot_stride = 0;

  constexpr int cells() const { return (width - 1) * dilation; }
  constexpr float* cell(int sequence, int64_t index) const {
    return state + batch.slots[sequence] * slot_stride + index * channels;
  }
  /// The channels of u[index].
  constexpr const float* input(int sequence, int64_t index) const {
    return index < cells() ? cell(sequence, index)
                           : x + (batch.run_starts[sequence] + index - cells()) * channels;
  }
};

/// x -> x / sqrt(mean(x^2) + epsilon) * weight * silu(gate), over each head.
struct GatedNorm {
  TokenRows<const void> gate;  ///< has the type of x
  TypedValues weight;          ///< [head size]
  float epsilon = 0;
};

/// The norm of a DeltaRuleOp, which backends get as a pass of its own over the output.
struct GatedNormOp {
  TensorType type = TensorType::F32;
  int sequences = 1;
  int tokens = 0;  ///< of each sequence
  int heads = 0;
  int head_size = 0;
  TokenRows<const void> x;
  GatedNorm norm;
  TokenRows<void> out;  ///< either x itself, or not overlapping it
};

/// The end of a Mamba-2 layer, in F32. With u = (y + skip * x) * silu(gate), each group of a token's channels
/// becomes y = u / sqrt(mean(u^2) + epsilon) * weight.
struct MambaNormOp {
  int tokens = 0;
  int groups = 0;
  int group_size = 0;  ///< in channels: a multiple of `head_size`
  int head_size = 0;
  float* y = nullptr;           ///< [tokens][channels()]
  const float* gate = nullptr;  ///< [tokens][channels()]
  const float* x = nullptr;     ///< [tokens][x_stride]
  int x_stride = 0;
  const float* skips = nullptr;   ///< one for each head
  const float* weight = nullptr;  ///< [channels()]
  float epsilon = 0;

  constexpr int channels() const { return groups * group_size; }
};

/// The two gates of each token and value head.
struct DeltaGates {
  TokenRows<const void> decay;  ///< the logarithm of gamma, at most 0; or a, if there are `rates`
  TensorType decay_type = TensorType::F32;
  TokenRows<const void> strength;  ///< beta; or b, if there are `rates`
  TensorType strength_type = TensorType::F32;

  /// [value heads], or none. With them, log gamma = rate * softplus(a + bias) and beta = sigmoid(b).
  TypedValues rates;
  bool rates_are_logs = false;  ///< if set they hold A_log, and rate = -exp(A_log)
  TypedValues bias;             ///< [value heads]
};

/// A matrix for each slot and value head. One axis is contiguous, and a key stride of 1 is the faster.
/// The other strides and the addresses are multiples of four values.
struct DeltaState {
  const void* initial = nullptr;  ///< null stands for zeros
  void* final = nullptr;          ///< `initial` itself, not overlapping it, or null
  TensorType type = TensorType::F32;
  int64_t slot_stride = 0;
  int64_t head_stride = 0;
  int64_t value_stride = 0;
  int64_t key_stride = 1;
};

struct DeltaShape {
  static constexpr int kMaxHeadSize = 256;
  static constexpr int kMaxMambaKeySize = 128;

  int key_heads = 0;
  int value_heads = 0;  ///< a multiple of key_heads
  int key_size = 0;     ///< a multiple of 4, and at most kMaxHeadSize
  int value_size = 0;   ///< a multiple of 4, and at most kMaxHeadSize
};

/// How a token changes a head's state.
enum class StateUpdate : uint8_t {
  Delta,
  /// S = gamma S + beta v k^T, which is the delta rule without its correction. The gates must have rates, and
  /// beta = softplus(b + bias). In the terms of Mamba-2, q is C, k is B, v is x, and a and b are both dt.
  Mamba2,
};

/// The gated delta rule. For each token and value head: S = gamma S; S += beta (v - S k) k^T; out = scale S
/// q. The outputs of padding are zero.
///
/// Long sequences may go through matrix units in chunks. Operands then keep 11 significant bits, given keys
/// whose norm is of the order of 1, and S stays f32.
struct DeltaRuleOp {
  /// Which key head serves value head h, where r = value_heads / key_heads.
  enum class HeadOrder : uint8_t {
    Grouped,  ///< h / r, as in transformers and SGLang
    Tiled,    ///< h mod key_heads, as in GGUF
  };

  TensorType type = TensorType::F32;  ///< of q, k, v and out
  Runs runs;
  DeltaShape shape;
  HeadOrder head_order = HeadOrder::Grouped;
  TokenRows<const void> q;
  TokenRows<const void> k;
  TokenRows<const void> v;
  bool normalize = false;  ///< first divides q and k by sqrt(sum of squares + 1e-6)
  float scale = 1;
  DeltaGates gates;
  DeltaState state;
  GatedNorm norm;           ///< applied to out, if it has a gate
  TokenRows<void> out;      ///< does not overlap the inputs
  void* scratch = nullptr;  ///< `delta_scratch_bytes`; or null, which rules out the chunked form
  StateUpdate update = StateUpdate::Delta;
};

inline constexpr int kDeltaChunkTokens = 64;
/// The chunked form's scratch bytes for each token of a key head, and of a value head.
inline constexpr size_t kDeltaKeyBytes = 544;
inline constexpr size_t kDeltaValueBytes = 172;

/// The scratch that a DeltaRuleOp's chunked form needs. It is also enough for fewer tokens or sequences.
inline size_t delta_scratch_bytes(const DeltaShape& shape, int tokens, int sequences) {
  if (tokens < kDeltaChunkTokens) return 0;
  const size_t chunks = static_cast<size_t>(tokens / kDeltaChunkTokens) + static_cast<size_t>(sequences);
  return chunks * kDeltaChunkTokens *
         (shape.key_heads * kDeltaKeyBytes + shape.value_heads * kDeltaValueBytes);
}

/// Throws an Error if the op's types, sizes or strides are not allowed.
void check_op(const DeltaRuleOp& op);

/// The methods throw an Error if an op's types, sizes or strides are not allowed.
class RecurrentOps {
 public:
  virtual ~RecurrentOps() = default;

  void conv(const ConvOp& op);
  void conv_update(const ConvUpdateOp& op);
  void dilated_conv(const DilatedConvOp& op);
  void delta_rule(const DeltaRuleOp& op);
  void mamba_norm(const MambaNormOp& op);

 private:
  // Backends implement these. They get only ops that passed the checks and have work to do.
  virtual void queue_conv(const ConvOp& op) = 0;
  virtual void queue_conv_update(const ConvUpdateOp& op) = 0;
  virtual void queue_dilated_conv(const DilatedConvOp& op) = 0;
  /// Leaves out the op's gated norm, which `queue_gated_norm` applies.
  virtual void queue_delta_rule(const DeltaRuleOp& op) = 0;
  virtual void queue_gated_norm(const GatedNormOp& op) = 0;
  virtual void queue_mamba_norm(const MambaNormOp& op) = 0;
};

}  // namespace trivet
