#pragma once

#include <string>

#include "models/block.h"
#include "models/weights/weight_reader.h"
#include "ops/compressed.h"

namespace trivet::deepseek4 {

/// Summarizes each block of `ratio` tokens in one entry of `size` values.
class Compressor {
 public:
  /// `name` starts the names of its four tensors.
  Compressor(const WeightReader& weights, const std::string& name, int size, int ratio, const Rope& rope);

  const PagedEntries& entries() const { return compress_.entries; }
  void forward(const Pass& pass) const;

 private:
  Linear value_;
  Linear score_;
  float* values_;
  float* scores_;
  CompressOp compress_;  ///< complete but for the batch
};

}  // namespace trivet::deepseek4
