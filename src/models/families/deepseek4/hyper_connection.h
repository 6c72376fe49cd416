#pragma once

#include "models/families/deepseek4/config.h"
#include "ops/hyper.h"

namespace trivet::deepseek {

/// The way from one block to the next, in place of a residual sum. It mixes the output of the block before
/// it into the streams, and then mixes the streams into an input. Both lie in Pass::residual.
///
/// The first half waits until here so that the two can be one op. The streams and the gates for that half
/// therefore travel in Pass::carried.
class HyperConnection {
 public:
  enum class Place : uint8_t {
    First,  ///< after the embedding, which every stream starts as
    Between,
    Last,  ///< before the head
  };

  static std::vector<int> carried_widths(const StreamConfig& config, int width);

  /// `name` starts the names of its three tensors.
  HyperConnection(const WeightReader& weights, const StreamConfig& config, Place place, std::string_view name,
                  const RmsNorm& norm = {});

  void forward(const Pass& pass) const;

 private:
  Place place_;
  bool is_fused_;
  HyperPreOp pre_;  ///< all but a pass's own arguments
};

}  // namespace trivet::deepseek
