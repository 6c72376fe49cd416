// From a model and hardware to stages that have their memory.
#pragma once

#include <memory>
#include <vector>

#include "engine/hardware.h"
#include "engine/options.h"
#include "engine/plan/plan.h"
#include "engine/run/stage.h"
#include "link/link.h"

namespace trivet {

struct Assembly {
  Plan plan;
  std::vector<std::unique_ptr<Stage>> stages;
};

/// Plans, checks the kernels and allocates, but loads nothing. If a device gives less than it promised, plans
/// again for what it does give.
Assembly assemble(const Model& model, const Hardware& hardware, const EngineOptions& options);

/// The same for one part of a plan that was made elsewhere.
std::unique_ptr<Stage> assemble_part(const Model& model, Device& device, const Capacity& capacity,
                                     const StagePart& part, const EngineOptions& options);

inline Link::Route wanted_route(const EngineOptions& options) {
  return options.peer_copies ? Link::Route::Direct : Link::Route::ThroughHost;
}

}  // namespace trivet
