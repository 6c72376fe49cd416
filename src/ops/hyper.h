// Manifold-constrained hyper-connections (mHC): a residual of several streams, which each sublayer reads as a
// weighted sum and then writes to. The gates have the paper's names: pre weighs the streams into the
// sublayer's input, post weighs its output into each stream, and comb mixes the streams with each other.
//
// Arrays are contiguous, and need only the alignment of their elements, though 16 bytes are faster.
// Arithmetic is f32, rounded once on store. With no tokens, an op does nothing.
#pragma once

#include "ops/gated_streams.h"
#include "ops/ops.h"

namespace trivet {

/// The shape of the streams, [tokens][count][width]. A sublayer's input and output are [tokens][width].
struct HyperShape {
  static constexpr int kMinCount = 2;
  static constexpr int kMaxCount = 8;
  static constexpr int kMaxWidth = 1 << 24;

  int tokens = 0;
  int count = 4;
  int width = 0;
  TensorType type = TensorType::F32;  ///< F32, F16 or BF16: of the streams, the input and the output
};

/// A token's gates come from this many mixes m: `count` for pre, `count` for post, and the rest for comb.
constexpr int hyper_mix_count(int count) { return count * (count + 2); }

/// With n streams and z[k] = scale[0, 1 or 2] * m[k] + base[k]:
///
///     pre[i]     = sigmoid(z[i]) + pre_epsilon
///     post[j]    = post_factor * sigmoid(z[n + j])
///     comb[i][j] = (softmax over j of z[2n + n i + j]) + sinkhorn_epsilon
///
/// Then each column of comb is divided by its sum plus sinkhorn_epsilon. Each further iteration does so to
/// the rows and then to the columns.
struct HyperGates {
  const float* scale = nullptr;  ///< [3]
  const float* base = nullptr;   ///< one for each mix
  int iterations = 20;           ///< 0 acts as 1
  float pre_epsilon = 1e-6F;
  float sinkhorn_epsilon = 1e-6F;
  float post_factor = 2;
  /// [tokens][n]. Null in the model's head, which has only pre: n mixes, one scale, and no comb.
  float* post = nullptr;
  float* comb = nullptr;  ///< [tokens][n][n]
};

/// Computes the gates from given mixes.
struct HyperGatesOp {
  int tokens = 0;
  int count = 4;
  const float* mixes = nullptr;  ///< [tokens][hyper_mix_count(count)]
  HyperGates gates;
  float* pre = nullptr;  ///< [tokens][count]
};

/// Copies x into every stream.
struct HyperExpandOp {
  HyperShape shape;
  const void* x = nullptr;
  void* streams = nullptr;
};

/// out[j] = post[j] * x + the sum over i of comb[i][j] * streams[i].
struct HyperUpdate {
  const void* x = nullptr;  ///< a sublayer's output
  const float* post = nullptr;
  const float* comb = nullptr;
  void* out = nullptr;  ///< may be the streams themselves
};

struct HyperPostOp {
  HyperShape shape;
  const void* streams = nullptr;
  HyperUpdate update;
};

/// Partial sums, in `parts` slabs. Only the total over the slabs is defined.
struct HyperSums {
  static constexpr int kMaxParts = 65535;

  int parts = 0;
  float* products = nullptr;  ///< [parts][tokens][mixes]
  float* squares = nullptr;   ///< [parts][tokens]
};

/// products = weights * x, and squares = x . x, for each token. It writes every slab.
struct HyperProductOp {
  static constexpr int kMaxMixes = 1 << 16;

  int tokens = 0;
  int columns = 0;
  int mixes = 0;
  TensorType type = TensorType::F32;
  const void* x = nullptr;         ///< [tokens][columns] of `type`
  const float* weights = nullptr;  ///< [mixes][columns]
  HyperSums sums;
};

/// An RmsNorm whose weight may have any value type.
struct HyperNorm {
  const void* weight = nullptr;       ///< [width], or null for no norm
  TensorType type = TensorType::F32;  ///< of the weight: F32, F16 or BF16, whatever the streams are
  float epsilon = 0;
};

/// Computes a sublayer's input. With r for all streams of a token in one row, the gates come from the mixes
/// weights * r / sqrt(mean(r^2) + rms_epsilon), and out = norm(the sum over i of pre[i] * streams[i]). With
/// BF16 streams, a backend may round the weights to 16 significant bits.
struct HyperPreOp {
  HyperShape shape;
  const void* streams = nullptr;
  /// If `update.x` is set, the update is applied first, and its rounded result replaces the streams. Its post
  /// and comb may be those of `gates`, and its x may be `out`.
  HyperUpdate update;
  const float* weights = nullptr;  ///< [mixes][count * width]
  /// Without weights: the sums of a HyperProductOp over the streams, which are only read. There is no update.
  HyperSums sums;
  float rms_epsilon = 1e-6F;
  HyperGates gates;
  HyperNorm norm;
  void* out = nullptr;
  /// With weights: `hyper_scratch_bytes`, aligned to 16. What it holds beforehand does not matter.
  std::byte* scratch = nullptr;

  constexpr int mixes() const { return gates.post != nullptr ? hyper_mix_count(shape.count) : shape.count; }
};

/// The scratch that a HyperPreOp needs. It is also enough for fewer tokens.
size_t hyper_scratch_bytes(const HyperShape& shape);

/// The scratch of an op has room for at least this many slabs of sums.
inline constexpr int kHyperScratchParts = 16;

/// The op's scratch, as `parts` slabs or as many as it has room for.
HyperSums hyper_scratch_sums(const HyperPreOp& op, int parts);

/// The methods throw if a size or a type is out of range.
class HyperOps {
 public:
  virtual ~HyperOps() = default;

  void gates(const HyperGatesOp& op);
  void expand(const HyperExpandOp& op);
  void post(const HyperPostOp& op);
  void product(const HyperProductOp& op);
  void pre(const HyperPreOp& op);

  void stream_norm(const StreamNormOp& op);
  void stream_mean(const StreamMeanOp& op);
  void stream_inject(const StreamInjectOp& op);
  void stream_score(const StreamScoreOp& op);

 private:
  // Backends implement these. They get only ops that passed the checks and have tokens.
  virtual void queue_gates(const HyperGatesOp& op) = 0;
  virtual void queue_expand(const HyperExpandOp& op) = 0;
  virtual void queue_post(const HyperPostOp& op) = 0;
  virtual void queue_product(const HyperProductOp& op) = 0;
  virtual void queue_pre(const HyperPreOp& op) = 0;
  virtual void queue_stream_norm(const StreamNormOp& op) = 0;
  virtual void queue_stream_mean(const StreamMeanOp& op) = 0;
  virtual void queue_stream_inject(const StreamInjectOp& op) = 0;
  virtual void queue_stream_score(const StreamScoreOp& op) = 0;
};

}  // namespace trivet
