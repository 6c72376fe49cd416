#pragma once

#include <memory>

#include "models/blocks/rope.h"
#include "models/weights/weight_reader.h"
#include "ops/head_project.h"

namespace trivet::deepseek2 {

/// Multi-head latent attention (DeepSeek-AI, 2024). A head's keys and values are linear in one latent that
/// all heads share, so its key matrix moves to the queries, and its value matrix to the result:
///
///   plain, rotated = q_b norm(q_a x)        for each head
///   latent, key    = kv_a x                 the cache holds norm(latent) and rope(key)
///   score          = (k_b plain) . latent + rope(rotated) . key
///   result         = v_b sum(softmax(score / sqrt(plain and rotated size)) * latent)
class LatentAttention {
 public:
  static constexpr bool kMixesTokens = true;

  struct Spec {
    int heads = 0;
    int query_rank = 0;
    int latent_size = 0;
    /// Of a head. A query has its plain values first.
    int plain_size = 0;
    int rotated_size = 0;
    int value_size = 0;
    std::shared_ptr<const RopeTable> rope;
  };

  /// A row split divides the heads, and every device keeps all latents.
  LatentAttention(const WeightReader& weights, const Spec& spec);

  void forward(const Pass& pass, Destination out) const;

 private:
  void read_inputs(const WeightReader& weights, const Spec& spec, Range own);

  RmsNorm norm_;
  Linear to_low_rank_;
  Linear to_latent_;
  Linear to_key_;
  RmsNorm query_norm_;
  Linear to_plain_;
  Linear to_rotated_;
  Linear output_;
  float* low_rank_ = nullptr;
  float* latent_ = nullptr;
  float* key_ = nullptr;
  float* plain_ = nullptr;
  // Complete but for the step's tokens.
  HeadProjectOp into_latent_;
  AttentionOp attention_;
  HeadProjectOp out_of_latent_;
};

}  // namespace trivet::deepseek2
