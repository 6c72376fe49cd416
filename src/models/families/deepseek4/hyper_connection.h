#pragma once

#include "models/families/deepseek4/config.h"
#include "ops/hyper.h"

namespace trivet::deepseek4 {

/// The widths of the arrays that the hyper-connections carry from block to block: the residual streams, and
/// the gates with which the next sublayer's output will be mixed into them.
std::vector<int> stream_widths(const StreamConfig& config, int width);

/// Takes the place of a residual sum between two sublayers. It mixes the output of the one before into the
/// residual streams, and then mixes the streams into the input of the next. Both are in Pass::hidden.
class HyperConnection final : public Block {
 public:
  enum class Place : uint8_t {
    First,  ///< no sublayer comes before it
    Between,
    Last,  ///< the head comes after it
  };

  /// `name` starts the names of its three tensors.
  HyperConnection(const WeightReader& weights, const StreamConfig& config, Place place, std::string_view name,
                  const RmsNorm& norm = {});

  void forward(const Pass& pass) const override;

 private:
  Place place_;
  bool is_fused_;
  HyperPreOp pre_;  ///< complete but for the step's arrays
};

}  // namespace trivet::deepseek4
