#pragma once

#include <optional>
#include <string_view>

#include "models/block.h"
#include "models/weights/weight_reader.h"

namespace trivet {

/// A dense feed-forward network whose weights are in host memory. Its hidden values are cut into a few equal
/// slices, each of which is a small network of its own. The engine runs those as experts that every token
/// chooses, so it shares them between the bus and the CPU, and streams them for prompts.
class OffloadedFeedForward {
 public:
  /// Empty unless the plan asks for it, and the layer's tensors can be cut so.
  static std::optional<OffloadedFeedForward> read(const WeightReader& weights, int inner_width,
                                                  std::string_view norm, const Activation& activation,
                                                  bool is_gated);

  void forward(const Pass& pass, Destination out) const;

 private:
  // Complete but for the step's tokens and the destination.
  RouteOp route_;
  MixExpertsOp mix_;
  int offloaded_ = 0;
};

}  // namespace trivet
