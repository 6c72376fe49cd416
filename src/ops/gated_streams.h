// The hyper-connections of Qwen4: residual streams that a sublayer reads and writes through sigmoid gates,
// and that never mix with each other. HyperOps has the methods.
//
// Arrays are F32, contiguous, and need no alignment. No output overlaps an input unless the op says so.
#pragma once

namespace trivet {

/// Streams are [tokens][count][width].
struct StreamShape {
  int tokens = 0;
  int count = 0;
  int width = 0;

  constexpr int rows() const { return tokens * count; }
};

/// An RMS norm of each stream alone, with weights of its own.
struct StreamNormOp {
  StreamShape shape;
  const float* streams = nullptr;
  const float* weight = nullptr;  ///< [count][width]
  float epsilon = 0;
  float* out = nullptr;  ///< may be the streams themselves
};

/// out = the mean over s of sigmoid(gates[s]) * streams[s], value by value.
struct StreamMeanOp {
  StreamShape shape;
  const float* streams = nullptr;
  const float* gates = nullptr;  ///< as the streams
  float* out = nullptr;          ///< [tokens][width]
};

/// streams[s] = scale * sigmoid(logit_scale * logits[s]) * x
struct StreamInjectOp {
  StreamShape shape;
  const float* x = nullptr;       ///< [tokens][width]
  const float* logits = nullptr;  ///< [tokens][count]
  float logit_scale = 1;
  float scale = 1;
  float* streams = nullptr;
  bool accumulate = false;  ///< adds the result to the streams
};

/// With g = queries[s] . keys[s] / sqrt(width): logits[s] = sign(g) * sqrt(max(|g|, kLeastScore)).
struct StreamScoreOp {
  static constexpr float kLeastScore = 1e-6F;

  StreamShape shape;
  const float* queries = nullptr;  ///< as streams
  const float* keys = nullptr;     ///< as streams
  float* logits = nullptr;         ///< [tokens][count]
};

}  // namespace trivet
