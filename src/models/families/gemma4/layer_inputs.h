// Per-layer embeddings: a short vector for each token and layer, which passes from block to block as the
// network's one carried array.
#pragma once

#include "models/block.h"
#include "models/settings/model_source.h"
#include "models/weights/weight_reader.h"

namespace trivet::gemma4 {

/// The width of one layer's input, or 0 if the model has none.
int read_layer_input_width(const ModelSource& source);

/// inputs = (norm(project(hidden) / sqrt(the model's width)) + sqrt(width) * table[token]) / sqrt(2), where
/// the norm takes each layer's part alone.
class LayerInputs final : public Block {
 public:
  LayerInputs(const WeightReader& weights, int width);

  void forward(const Pass& pass) const override;

 private:
  int layers_;
  int width_;
  SlicedMatrix table_;
  Linear projection_;
  RmsNorm norm_;
  const float* root_of_half_;
  float* embeddings_;
  /// Zeros. Rows that the caller gives in place of tokens take the table's first row.
  const int32_t* padding_ids_;
};

/// hidden = (hidden + norm(out(gelu(gate(hidden)) * the layer's input))) * stream_scale
class LayerInputGate final : public Block {
 public:
  LayerInputGate(const WeightReader& weights, int width, const float* stream_scale);

  void forward(const Pass& pass) const override;

 private:
  Hyperparameters sizes_;
  int layer_;
  int width_;
  Linear gate_;
  Linear output_;
  RmsNorm norm_;
  const float* stream_scale_;
  float* gated_;
  float* result_;
};

}  // namespace trivet::gemma4
