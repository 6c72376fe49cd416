#pragma once

#include <string>

#include "models/layer.h"
#include "models/loading/weight_reader.h"
#include "ops/compressed.h"

namespace trivet::deepseek {

/// Sums up each block of `ratio` tokens in one entry of `size` values.
class Compressor {
 public:
  /// `name` starts the names of its four tensors.
  Compressor(const WeightReader& weights, const std::string& name, int size, int ratio, const Rope& rope);

  const PagedEntries& entries() const { return compress_.entries; }
  void forward(const Pass& pass, const RaggedBatch& batch) const;

 private:
  Linear value_;
  Linear score_;
  float* values_;
  float* scores_;
  CompressOp compress_;  ///< all but the batch
};

}  // namespace trivet::deepseek
