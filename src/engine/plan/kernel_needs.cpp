#include "engine/plan/kernel_needs.h"

#include <algorithm>

namespace trivet {

KernelNeeds kernel_needs(const Model& model, const EngineOptions& options) {
  KernelNeeds needs;
  // A larger head belongs to a model that has another op for its attention.
  if (const int head_size = model.hyperparameters().head_size; head_size > 0 && head_size <= kMaxHeadSize) {
    needs.heads = {{head_size, options.key_type, options.value_type}};
  }
  for (const TypeInfo& format : kTensorTypes) {
    const auto has_format = [&](const Tensor& tensor) {
      return tensor.type == format.type && tensor.rows() > 1;
    };
    if (std::ranges::any_of(model.file().tensors, has_format)) needs.formats.push_back(format.type);
  }
  add_family_needs(model.file().tensors, needs);
  return needs;
}

}  // namespace trivet
