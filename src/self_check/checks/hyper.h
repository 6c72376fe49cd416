// The main op of the hyper-connections, in the form that models use. tests/ops has the others.
#pragma once

#include "device/device.h"
#include "ops/hyper.h"

namespace trivet {

/// Throws a WrongResult unless the outputs are as the definition says.
void check_hyper_connection(Device& device, Stream& stream, const HyperShape& shape);

}  // namespace trivet
