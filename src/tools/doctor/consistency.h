#pragma once

#include "engine/hardware.h"
#include "engine/options.h"
#include "tools/doctor/doctor.h"

namespace trivet {

/// The section "Model": greedy runs on the first device, and on each kind of split. All runs of one placement
/// must give the same bits, and so must a layer split over equal devices and one of them alone. A failure
/// names the first layer and device at which they differ.
void examine_model(const Model& model, const Hardware& hardware, EngineOptions options, const Report& report);

}  // namespace trivet
