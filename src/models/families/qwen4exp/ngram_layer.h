#pragma once

#include "models/families/qwen4exp/gated_residual.h"
#include "models/families/qwen4exp/ngram_table.h"
#include "ops/recurrent.h"

namespace trivet::qwen4exp {

/// Adds a token's n-gram embeddings e to each stream X[s], as far as they match it:
///
///     g     = norm(key(e)[s]) . norm(X[s]) / sqrt(width)
///     v[s]  = sigmoid(sign(g) * sqrt(|g|)) * value(e)
///     X    += v + silu(conv(norm(v)))
///
/// The convolution's taps lie as far apart as the longest n-gram is long.
class NgramLayer final : public Block {
 public:
  struct Spec {
    int layer = WeightReader::kNoLayer;  ///< the one before which it runs, if the model has a table
    int conv_width = 0;
    std::shared_ptr<const NgramTable> table;
  };

  static Spec read_spec(const ModelSource& source);

  NgramLayer(const WeightReader& weights, const Streams& streams, const Spec& spec);

  void forward(const Pass& pass) const override;
  bool mixes_tokens() const override { return true; }

 private:
  Streams streams_;
  const float* embeddings_;
  Linear key_;
  Linear value_;
  RmsNorm key_norm_;
  RmsNorm query_norm_;
  RmsNorm conv_norm_;
  float* normed_;
  float* keys_;
  float* values_;
  DilatedConvOp conv_;  ///< complete but for the batch and the output
};

}  // namespace trivet::qwen4exp
