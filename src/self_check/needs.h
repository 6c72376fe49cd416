#pragma once

#include <vector>

#include "quant/tensor_type.h"

namespace trivet {

struct HeadShape {
  int size = 128;
  TensorType key_type = TensorType::F16;
  TensorType value_type = TensorType::F16;
  bool is_latent = false;  ///< such a model also has matmuls by head
};

/// What decides which kernels get compiled and run.
struct KernelNeeds {
  std::vector<TensorType> formats;  ///< of weights
  std::vector<HeadShape> heads;
  std::vector<TensorType> expert_formats;
  bool recurrent = false;
  bool hyper = false;
  bool compressed = false;
  bool mamba = false;
};

/// Every family, and experts in each of the formats.
void add_every_family(KernelNeeds& needs);

}  // namespace trivet
