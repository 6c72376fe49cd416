#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/options.h"
#include "engine/plan/plan.h"

namespace trivet {

/// In bytes per second, and 0 where unknown.
struct Bandwidths {
  /// Takes the place of the peak that each GPU reports.
  double gpu_peak = 0;
  /// What the CPU's threads read of host memory.
  double host = 0;
};

/// The tokens per second that memory bandwidth allows for one short sequence, if routing is uniform, so that
/// a cache of experts gains nothing from use. Offloaded experts go by the ExpertCosts that an earlier run
/// stored, or else are all read by the CPU. Empty if a bandwidth is unknown, for a row split, over MPI, and
/// if a GPU reads experts in place.
std::optional<double> estimate_decode_speed(const Model& model, const Plan& plan, const Device& cpu,
                                            const EngineOptions& options, const Bandwidths& known = {});

/// A line for each of the plan's devices that offloads experts, and whose ExpertCosts are stored.
std::vector<std::string> describe_stored_costs(const Model& model, const Plan& plan, const Device& cpu,
                                               const EngineOptions& options);

}  // namespace trivet
