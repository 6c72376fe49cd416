// The ops that models are made of. Every backend implements all of them.
//
// Pointers address the memory of the device that runs the op. Activations are f32, one row per token.
// Buffers start on a multiple of kBufferAlignment. Calls queue work on a stream: they neither wait nor
// allocate, and equal calls give equal bits.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "ops/plain.h"
#include "ops/sparse_blocks.h"
#include "quant/tensor_type.h"

namespace trivet {

/// Weights in the layout that `Layout::pack_rows` gives.
struct Matrix {
  const std::byte* data = nullptr;
  TensorType type = TensorType::F32;
  int rows = 0;
  int columns = 0;
};

/// An RMS norm that is fused into another op: x / sqrt(mean(x^2) + epsilon) * weight. A null weight means no
/// norm at all.
struct RmsNorm {
  const float* weight = nullptr;
  float epsilon = 0;
};

/// out[t] = table[ids[t] - first_id]. A token whose row is not in the table leaves its output untouched,
/// so that a table may be held in several slices.
struct EmbedOp {
  Matrix table;
  int first_id = 0;
  const int32_t* ids = nullptr;
  int tokens = 0;
  float* out = nullptr;  ///< [tokens][table.columns]
};

/// out[i] = in[indices[i]], for rows of `columns` values.
struct GatherOp {
  const float* in = nullptr;
  const int32_t* indices = nullptr;
  int rows = 0;
  int columns = 0;
  float* out = nullptr;
};

/// out = H D norm(x), which is the input that a rotated matrix needs. D multiplies by the signs, and H is the
/// Walsh-Hadamard transform of each block of columns: H[i][j] = (-1)^popcount(i & j) / sqrt(block).
struct HadamardOp {
  static constexpr int kMaxBlock = 8192;

  const float* x = nullptr;  ///< [rows][columns]
  int rows = 0;
  int columns = 0;
  RmsNorm norm;
  int block = 1;                 ///< a power of two that divides `columns`, at most kMaxBlock
  const float* signs = nullptr;  ///< [columns], or null for ones
  bool inverse = false;          ///< out = D H norm(x)
  float* out = nullptr;          ///< [rows][columns]; may be `x` itself if there is no norm
};

/// One matrix of a ProjectOp, and its output.
struct Projection {
  Matrix weights;
  const float* bias = nullptr;  ///< [weights.rows], or null
  float* out = nullptr;         ///< [tokens][out_stride]; may start at any column of a buffer
  int out_stride = 0;
};

/// For each projection: out = weights * norm(x) + bias, added to `out` if `accumulate` is set.
/// The matrices have equally many columns, and may differ in format. No output overlaps `x`.
///
/// With quantized weights, a backend may round x to 8 bits, with a scale for each 32 to 256 values.
/// Otherwise x and the weights keep at least 11 significant bits, relative to the largest value of a row,
/// provided that a row of weights has its largest between 2^-14 and 4,094, which F16 can represent.
struct ProjectOp {
  static constexpr int kMaxProjections = 3;

  const float* x = nullptr;  ///< [tokens][columns]
  int tokens = 0;
  RmsNorm norm;
  std::array<Projection, kMaxProjections> projections;
  int projection_count = 1;
  bool accumulate = false;
};

/// out = activation(gate * norm(x), up * norm(x)). The matrices have one shape, and may differ in format.
/// Rounds as ProjectOp does.
struct GatedProjectOp {
  const float* x = nullptr;  ///< [tokens][columns]
  int tokens = 0;
  RmsNorm norm;
  Matrix gate;
  Matrix up;
  float* out = nullptr;  ///< [tokens][out_stride]; may start at any column of a buffer
  int out_stride = 0;
  Activation activation;
};

/// The tokens of one step: for each of several sequences, a run of one or more consecutive positions. A
/// recording fixes the counts, but the arrays are read each time that the op runs.
struct RaggedBatch {
  int tokens = 0;
  int sequences = 0;
  int longest_run = 0;
  const int32_t* run_starts = nullptr;   ///< [sequences + 1]: each run's first token, then `tokens`
  const int32_t* sequence_of = nullptr;  ///< [tokens]
  /// [tokens]. Where every run is one token, -1 marks padding: it stores nothing, and its output is zero.
  const int32_t* positions = nullptr;
  /// [sequences][page_table_stride]: position p lies in page `page_table[p / kPageTokens]` of the cache.
  const int32_t* page_table = nullptr;
  int page_table_stride = 0;
  /// [sequences]: which slot of a layer's state belongs to each sequence, or -1 for padding. A slot is
  /// zeroed before its sequence starts.
  const int32_t* slots = nullptr;
  /// [tokens], or null for `positions`: the position that gives a token's RoPE angles. Only AttentionOp reads
  /// this array and the next.
  const int32_t* rope_positions = nullptr;
  /// [tokens], or null for causal attention: the last position that a token sees. It lies between the token's
  /// own and the last of its run, and never decreases along a run.
  const int32_t* last_visible = nullptr;
  /// Asks for an exact step: each token is to get the bits that it would get in a step of its own. Attention
  /// is then causal, and there are at most `Ops::exact_tokens` and OpLimits::sequences tokens.
  bool is_exact = false;

  constexpr int rope_position_of(int token) const {
    return (rope_positions != nullptr ? rope_positions : positions)[token];
  }
  constexpr int last_visible_to(int token) const {
    return (last_visible != nullptr ? last_visible : positions)[token];
  }
};

inline constexpr int kPageTokens = 32;
inline constexpr int kMaxHeadSize = 512;
inline constexpr int kMaxLatentKeySize = 64;

/// A cache holds keys and values times this, so that F16 can represent magnitudes up to 262,000.
inline constexpr float kCacheScale = 0.25F;

/// The Hadamard transform of 32 values: y[i] = kHadamardFactor * the sum of (-1)^popcount(i & j) * x[j].
inline constexpr int kHadamardSize = 32;
inline constexpr float kHadamardFactor = 0.176776695F;

/// One layer's keys or its values: pages of `Layout::page_bytes`, whose inner order is the backend's own.
/// It starts zeroed. Slots past a sequence's end may hold anything that another sequence left there,
/// infinities included, and never affect a result.
struct PagedCache {
  std::byte* pages = nullptr;
  /// F16, or codes with an F16 scale per 32 values. Q8_0's go from -127 to 127. Q4_0's go from -8 to 7, and
  /// the value of the largest magnitude gets -8.
  TensorType type = TensorType::F16;
};

/// Rotates pair i of a head's first `dimensions` values by the f32 product position * frequencies[i].
struct Rope {
  enum class Pairing : uint8_t {
    Adjacent,  ///< (2i, 2i + 1), as in GPT-J
    Halves,    ///< (i, i + dimensions / 2), as in GPT-NeoX
  };

  const float* frequencies = nullptr;  ///< [dimensions / 2]
  int dimensions = 0;
  Pairing pairing = Pairing::Adjacent;
  float magnitude = 1;  ///< multiplies the rotated values
};

/// Positions on several axes, such as an image's rows and columns.
struct AxisPositions {
  const int32_t* values = nullptr;  ///< [axes][axis_stride], with a value for each token
  int axis_stride = 0;

  constexpr int at(int axis, int token) const { return values[axis * axis_stride + token]; }
};

/// Normalizes and rotates heads in place, as AttentionOp does, but each pair turns with an axis of its own.
struct RopeOp {
  float* x = nullptr;  ///< [tokens][heads][head_stride]
  int tokens = 0;
  int heads = 0;
  int head_size = 0;    ///< even, and at most kMaxHeadSize
  int head_stride = 0;  ///< values past `head_size` stay as they are
  RmsNorm norm;
  Rope rope;
  const int32_t* axes = nullptr;  ///< [rope.dimensions / 2]
  AxisPositions positions;

  /// The column of the first or the second value of a pair. Pairs past the rotated ones are neighbours.
  constexpr int column_of(int pair, int second) const {
    const bool is_apart = pair < rope.dimensions / 2 && rope.pairing == Rope::Pairing::Halves;
    return is_apart ? pair + second * rope.dimensions / 2 : 2 * pair + second;
  }
  constexpr float angle_of(int pair, int token) const {
    return static_cast<float>(positions.at(axes[pair], token)) * rope.frequencies[pair];
  }
};

/// Multiplies a query by 1 + rate * ln(1 + floor(position / period)), which keeps the softmax sharp in long
/// contexts. The position is that of its RoPE.
struct QueryTemperature {
  float rate = 0;
  int period = 1;
};

/// Attention over a paged cache. Normalizes each head of q, k and v, rotates q and k, stores k and v, and
/// gives softmax(scale * q . k) * v over the positions that each token sees.
/// Query head h reads KV head h / (heads / kv_heads). Queries and softmax weights keep at least 11 bits.
struct AttentionOp {
  RaggedBatch batch;
  int heads = 0;
  int kv_heads = 0;
  int head_size = 0;   ///< of queries and keys: even, and at most kMaxHeadSize
  float* q = nullptr;  ///< [tokens][heads][head_size]; the op may overwrite it
  /// [tokens][kv_heads][head_size]. If k and v are null, the op stores nothing, and attends to what an
  /// earlier op has stored for the same positions.
  const float* k = nullptr;
  const float* v = nullptr;  ///< [tokens][kv_heads][value_head_size()]; may be `k` itself
  RmsNorm q_norm;            ///< over each head; the weight has the head's size
  RmsNorm k_norm;
  RmsNorm v_norm;
  Rope rope;
  QueryTemperature temperature;
  float scale = 1;
  /// If not 0, a token sees back only this many positions, its own among them. The page table's entries for
  /// pages that no token of the run sees may name any page of the cache.
  int window = 0;
  PagedCache keys;
  PagedCache values;     ///< its pages are sized for `cached_value_size()`
  float* out = nullptr;  ///< [tokens][heads][value_head_size()]
  /// [heads], or null. A head's sink is a logit that joins its softmax unscaled, and has no value.
  const float* sinks = nullptr;
  /// If set, q is [tokens][heads][head_size + value_head_size()]: each query is followed by a gate, whose
  /// sigmoid multiplies the head's result.
  bool gated = false;
  int value_size = 0;  ///< of a value head: even, and at most `head_size`; 0 means `head_size`
  /// If it has chosen blocks, the attention must be causal and have no window.
  SparseBlocks sparse;
  /// [tokens][heads][value_size], or null; may be `out` itself. With it, this is latent attention: the values
  /// serve as keys too, and a score is scale * (q . k + latent_q . v). There is then one KV head, of at most
  /// kMaxLatentKeySize and cached in F16; `value_size` is a multiple of 8 up to kMaxHeadSize; and the op is
  /// causal and dense, stores k and v, and has no temperature, sinks or gates.
  const float* latent_q = nullptr;

  constexpr bool is_latent() const { return latent_q != nullptr; }
  constexpr int cached_value_size() const { return is_latent() ? kMaxHeadSize : head_size; }
  /// Whether q and k go through the Hadamard transform after RoPE. It changes no score, but spreads a key's
  /// few large values, which would leave the others almost none of 4 bits. `head_size` is then a multiple
  /// of 32.
  constexpr bool spreads_keys() const { return keys.type == TensorType::Q4_0; }
  constexpr int value_head_size() const { return value_size != 0 ? value_size : head_size; }
  /// The floats from one head of q to the next.
  constexpr int query_stride() const { return head_size + (gated ? value_head_size() : 0); }
  constexpr bool writes_cache() const { return k != nullptr; }
  /// The first position that a token at `position` sees.
  constexpr int first_visible(int position) const {
    return window > 0 && position >= window ? position - window + 1 : 0;
  }
};

struct Candidate {
  int32_t id;
  float logit;
};

/// The `count` largest logits of each row, largest first, and the lower id first among equals.
/// If a row holds a NaN or +infinity, its first candidate has such a logit.
struct TopCandidatesOp {
  static constexpr int kMaxCount = 128;

  const float* logits = nullptr;  ///< [rows][vocabulary]
  int rows = 0;
  int vocabulary = 0;
  int count = 1;             ///< at most kMaxCount and `vocabulary`
  Candidate* out = nullptr;  ///< [rows][count]
};

/// Checksums words that go to another device, with one checksum for each run of kRunWords. The checksums also
/// depend on `*serial` and `tag`, so that those of an earlier transfer never match.
struct ChecksumOp {
  static constexpr int kRunWords = 4096;

  const uint32_t* words = nullptr;
  int count = 0;
  const uint32_t* serial = nullptr;
  uint32_t tag = 0;
  uint32_t* checksums = nullptr;
  /// If null, the checksums are written. Otherwise they are compared, and a difference sets this to 1.
  uint32_t* damaged = nullptr;
};

/// sum += terms[0] + terms[1] + ..., added in that order.
struct AddOp {
  const float* terms = nullptr;  ///< [term_count][term_stride]
  int term_count = 0;
  int term_stride = 0;
  int values = 0;
  float* sum = nullptr;  ///< [values]
};

/// The largest sizes that ops will be given. They decide the size of the workspace.
struct OpLimits {
  int tokens = 0;
  int sequences = 0;  ///< also bounds TopCandidatesOp::rows
  int columns = 0;    ///< of any matrix
  int heads = 0;
  int vocabulary = 0;
};

struct HeadProjectOp;

// Families of ops that only some models need, each in a header of its own. They take no workspace: an op
// that needs scratch memory names a buffer for it.
class CompressedOps;
class ExpertOps;
class HyperOps;
class RecurrentOps;

class Ops {
 public:
  virtual ~Ops() = default;

  virtual void embed(const EmbedOp& op) = 0;
  virtual void gather(const GatherOp& op) = 0;
  virtual void norm(const NormOp& op) = 0;
  virtual void pointwise(const PointwiseOp& op) = 0;
  virtual void rope(const RopeOp& op) = 0;
  virtual void hadamard(const HadamardOp& op) = 0;
  virtual void project(const ProjectOp& op) = 0;
  virtual void gated_project(const GatedProjectOp& op) = 0;
  virtual void head_project(const HeadProjectOp& op) = 0;
  virtual void attention(const AttentionOp& op) = 0;
  virtual void top_candidates(const TopCandidatesOp& op) = 0;
  virtual void checksum(const ChecksumOp& op) = 0;
  virtual void add(const AddOp& op) = 0;

  /// Up to so many tokens, the ops are written to give each the bits that it gets alone, with
  /// RaggedBatch::is_exact where they take a batch. `with_all_families` adds CompressedOps and HyperOps.
  virtual int exact_tokens(bool /*with_all_families*/) const { return 1; }

  virtual CompressedOps& compressed() = 0;
  virtual ExpertOps& experts() = 0;
  virtual HyperOps& hyper() = 0;
  virtual RecurrentOps& recurrent() = 0;
};

}  // namespace trivet
