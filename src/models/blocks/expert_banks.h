// Finds the tensors of a device's experts, and gives them a place in memory.
#pragma once

#include <vector>

#include "models/blocks/mixture.h"

namespace trivet {

/// One bank, unless a tensor is too large for one allocation.
std::vector<ExpertBank> read_routed_experts(const WeightReader& weights,
                                            const MixtureOfExperts::Style& style);

/// Empty if `hidden` is 0, or if a row split leaves this device none of it.
ExpertBank read_shared_expert(const WeightReader& weights, int hidden);

}  // namespace trivet
