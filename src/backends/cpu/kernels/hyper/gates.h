#pragma once

#include "ops/hyper.h"

namespace trivet::cpu {

/// From one token's mixes, writes `count` values to `pre`, and the token's post and comb unless it has none.
void hyper_gates(const HyperGates& gates, int count, int token, const float* mixes, float* pre);

}  // namespace trivet::cpu
