// Finds the tensors of a device's experts, and reserves their memory.
#pragma once

#include <vector>

#include "models/blocks/mixture_of_experts.h"

namespace trivet {

/// One bank, unless a tensor is too large for one allocation.
std::vector<ExpertBank> read_routed_experts(const WeightReader& weights, const MixtureOfExperts::Spec& spec);

/// Empty if the layer has none, or if a row split leaves this device none of it.
ExpertBank read_shared_expert(const WeightReader& weights, const MixtureOfExperts::Spec& spec);

}  // namespace trivet
