// Texts that name all that the bytes of a cache depend on. One engine may use what another has exported only
// if their texts are equal. The size of the cache is not in them, since it follows the free memory.
#pragma once

#include <string>

#include "engine/cache/fast_hash.h"
#include "engine/options.h"
#include "engine/plan/plan.h"

namespace trivet {

/// The model's settings and the engine's.
std::string engine_identity(const Model& model, const Capacity& capacity, const EngineOptions& options);

/// One device's backend and kernels, its part of the model, and the hash of the weights that it has loaded.
std::string worker_identity(const StagePlan& plan, const StreamOptions& options, const FastHash& weights);

}  // namespace trivet
