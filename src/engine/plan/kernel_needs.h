#pragma once

#include "engine/options.h"
#include "models/model.h"
#include "self_check/needs.h"

namespace trivet {

/// The formats of the model's matrices, and its head with the cache types of `options`.
KernelNeeds kernel_needs(const Model& model, const EngineOptions& options);

}  // namespace trivet
