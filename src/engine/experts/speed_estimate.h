#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/options.h"
#include "engine/plan/plan.h"

namespace trivet {

/// The tokens per second of one short sequence, if routing is uniform, so that the cache gains nothing from
/// use. Empty unless the plan offloads experts, all its layers are on GPUs of this process that report their
/// bandwidth, and an earlier run has stored their ExpertCosts.
std::optional<double> estimate_decode_speed(const Model& model, const Plan& plan, const Device& cpu,
                                            const EngineOptions& options);

/// A line for each of the plan's devices that offloads experts, and whose ExpertCosts are stored.
std::vector<std::string> describe_stored_costs(const Model& model, const Plan& plan, const Device& cpu,
                                               const EngineOptions& options);

}  // namespace trivet
