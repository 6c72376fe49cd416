#pragma once

#include "engine/options.h"
#include "link/communicator.h"
#include "models/model.h"

namespace trivet {

class Device;

/// Runs the layers that rank 0 assigns, and loads no others, until rank 0 says to quit.
void follow(Communicator& communicator, const Model& model, Device& device, Device& cpu,
            const EngineOptions& options);

}  // namespace trivet
