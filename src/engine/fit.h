#pragma once

#include "engine/options.h"
#include "engine/plan.h"

namespace trivet {

/// The context that a model gets if none is stated and memory allows.
int default_context(const Model& model);

/// Plans the model for `device`, which may be `host` itself. Where memory is short, it moves an untied
/// embedding table to the host, then shrinks the context, then places layers on the host, each only as far
/// as the options leave it open. Throws OutOfMemory, with the bytes needed and available, if nothing fits.
Plan fit(const Model& model, const EngineOptions& options, Target device, const Target& host);

}  // namespace trivet
