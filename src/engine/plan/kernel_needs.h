#pragma once

#include "engine/options.h"
#include "models/model.h"
#include "self_check/needs.h"

namespace trivet {

/// The kernels that the model will run with these options, which the self-check then covers.
KernelNeeds kernel_needs(const Model& model, const EngineOptions& options);

}  // namespace trivet
