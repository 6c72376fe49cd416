#pragma once

#include <span>
#include <vector>

#include "files/model_file.h"

namespace trivet {

struct HeadShape {
  int size = 128;
  TensorType key_type = TensorType::F16;
  TensorType value_type = TensorType::F16;
};

/// What decides which kernels get compiled and run.
struct KernelNeeds {
  std::vector<TensorType> formats;  ///< of weights
  std::vector<HeadShape> heads;
  std::vector<TensorType> expert_formats;
  bool recurrent = false;
  bool hyper = false;
  bool compressed = false;
};

/// Fills in the experts' formats and the op families, from the names that GGUF gives their tensors.
void add_family_needs(std::span<const Tensor> tensors, KernelNeeds& needs);
/// Every family, and experts in each of the formats.
void add_every_family(KernelNeeds& needs);

}  // namespace trivet
