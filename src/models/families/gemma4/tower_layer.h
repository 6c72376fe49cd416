#pragma once

#include <map>
#include <string>

#include "models/vision/tower_blocks.h"

namespace trivet::gemma4 {

/// The bounds that the E2B and E4B put on what goes into and comes out of each matrix of their towers, by
/// the names of the tensors that hold them, such as "blk.0.attn_q.input_max".
using Bounds = std::map<std::string, float, std::less<>>;

/// Gemma's text layer, with RoPE in two dimensions and no mask.
TowerBlock tower_layer(const WeightReader& weights, const TowerShape& shape, const AxialRope& rope,
                       const Bounds& bounds);

}  // namespace trivet::gemma4
