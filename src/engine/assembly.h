// Plans a model for some hardware, and builds its stages with their memory allocated.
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

/// Plans, runs the self-check and allocates, but loads no weights. If a device refuses memory that it
/// reported as free, plans again for what it does give.
Assembly assemble(const Model& model, const Hardware& hardware, const EngineOptions& options);

/// Builds this rank's stage of a plan that rank 0 has made.
std::unique_ptr<Stage> assemble_part(const Model& model, Device& device, Device& cpu,
                                     const Capacity& capacity, const StagePart& part,
                                     const EngineOptions& options);

inline Link::Route wanted_route(const EngineOptions& options) {
  return options.peer_copies ? Link::Route::Direct : Link::Route::ThroughHost;
}

}  // namespace trivet
