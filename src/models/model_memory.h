#pragma once

#include <span>
#include <vector>

#include "device/ops.h"
#include "format/model_file.h"

namespace trivet {

/// A matrix as runs of consecutive rows. There are several only if it is too large for one allocation.
using SlicedMatrix = std::vector<Matrix>;

struct KvCache {
  PagedCache keys;
  PagedCache values;
};

/// Where a model keeps things. The engine decides on which device, and fills in the weights later.
/// The same tensor or constants, asked for twice, give the same memory.
class ModelMemory {
 public:
  virtual ~ModelMemory() = default;

  /// The most rows that one slice of this matrix can have.
  virtual int max_slice_rows(const Tensor& tensor) const = 0;
  virtual SlicedMatrix matrix(const Tensor& tensor, int slice_rows) = 0;
  virtual const float* vector(const Tensor& tensor) = 0;
  /// `values` stay as they are until the weights are loaded.
  virtual const float* constants(std::span<const float> values) = 0;
  virtual KvCache kv_cache(int kv_heads, int head_size) = 0;
  /// `width` values for each token of a step.
  virtual float* activations(int width) = 0;
};

}  // namespace trivet
