#pragma once

#include "models/layer.h"
#include "models/loading/weight_reader.h"

namespace trivet {

/// Causal grouped-query attention with rotary positions.
class SelfAttention final : public Mixer {
 public:
  /// Which positions a layer sees, and which it keeps.
  enum class Reach : uint8_t {
    Window,       ///< the model's window if it has one, of a cache that keeps everything
    WindowCache,  ///< the same, of a cache that keeps no more than that
    Everything,   ///< whatever window the model has
  };

  struct Style {
    Rope::Pairing pairing = Rope::Pairing::Adjacent;
    /// Each head of q and k goes through an RMS norm before it is rotated.
    bool norms_heads = false;
    /// `attn_q` gives a gate after each query, whose sigmoid multiplies the head's result.
    bool gated = false;
    bool has_sinks = false;
    Reach reach = Reach::Window;
    /// In place of the model's, if not null. It must last until the weights are loaded.
    const Rotation* rotation = nullptr;
  };

  SelfAttention(const WeightReader& weights, Style style);

  void forward(const Pass& pass, const Batch& batch) const override;

 private:
  RmsNorm norm_;
  Linear query_;
  Linear key_;
  Linear value_;
  Linear output_;
  float* keys_ = nullptr;
  float* values_ = nullptr;
  bool has_window_cache_ = false;
  /// All of the op that is the same in every step.
  AttentionOp attention_;
};

}  // namespace trivet
