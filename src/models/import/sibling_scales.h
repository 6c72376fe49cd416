#pragma once

#include "files/model_file.h"

namespace trivet {

/// Files from FP8 and NVFP4 checkpoints have small tensors beside a matrix `NAME.weight`, and keep them when
/// they are quantized again. `NAME.scale` multiplies the matrix, or each expert's; this makes the matrix a
/// view that is multiplied as it is read. `input_scale`, `k_scale` and `v_scale` only say how to round
/// activations and the KV cache to 4 or 8 bits, which we never do, so they are dropped.
void fold_sibling_scales(ModelFile& model);

}  // namespace trivet
