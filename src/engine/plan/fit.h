#pragma once

#include <vector>

#include "engine/options.h"
#include "engine/plan/context_goals.h"
#include "engine/plan/plan.h"

namespace trivet {

/// Plans the model for `devices`, among which may be `host` itself. Where memory is short, it moves an untied
/// embedding table to the host, then routed experts, then shrinks the context, then moves feed-forward
/// networks or whole layers, each only as far as the options leave it open. Spare memory goes to snapshots,
/// to a default context and to a cache of experts. Throws OutOfMemory, with the bytes needed and available,
/// if nothing fits.
Plan fit(const Model& model, const EngineOptions& options, std::vector<DeviceBudget> devices,
         const DeviceBudget& host);

inline Plan fit(const Model& model, const EngineOptions& options, const DeviceBudget& device,
                const DeviceBudget& host) {
  return fit(model, options, std::vector{device}, host);
}

}  // namespace trivet
