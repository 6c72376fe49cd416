#pragma once

#include <vector>

#include "files/model_file.h"

namespace trivet {

/// Q1_0 and Q2_0 would ruin a model that was not trained in them. Of the `targets` that are to become such a
/// format, this turns those that it cannot hold into Q8_0. Throws if it can hold none.
void keep_low_bits_lossless(const ModelFile& model, TensorType format, std::vector<Tensor>& targets,
                            int threads);

}  // namespace trivet
