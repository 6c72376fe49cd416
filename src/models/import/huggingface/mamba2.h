// Mamba-2 layers as transformers stores them.
#pragma once

#include "models/import/huggingface/config.h"

namespace trivet {

/// The sizes, which each class keeps under names of its own.
struct HfMambaSizes {
  int64_t heads = 0;
  int64_t inner_width = 0;
  int64_t groups = 0;
  int64_t state_size = 0;
  int64_t conv_width = 0;
};

/// Sets the sizes, and throws if config.json limits the time step.
void set_mamba_settings(const JsonValue& json, const HfMambaSizes& sizes, HfConfig& config);

/// Gives the taps of a depthwise convolution the shape that they have in GGUF.
void squeeze_taps(Tensor& taps);

/// Gives the layers' tensors the form that they have in GGUF.
void convert_mamba(const HfConfig& config, ModelFile& model);

}  // namespace trivet
