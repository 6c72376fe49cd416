#pragma once

#include "models/weights/weight_reader.h"
#include "ops/compressed.h"

namespace trivet::deepseek4 {

/// A block-diagonal matrix: each group of inputs has its own rows of the tensor, and its own outputs.
class GroupedLinear {
 public:
  /// `inputs` and `outputs` are those of one group.
  GroupedLinear(const WeightReader& weights, std::string_view name, int groups, int inputs, int outputs);

  /// x is [groups][tokens][inputs], and out is [tokens][groups][outputs].
  void forward(Ops& ops, const float* x, int tokens, float* out) const;

 private:
  std::vector<SlicedMatrix> groups_;
  int inputs_;
  int outputs_;
  /// One op for all groups. It has no groups if they are too many for that, or are held in slices.
  GroupedProjectOp at_once_;
};

}  // namespace trivet::deepseek4
