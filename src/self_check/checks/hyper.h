// Checks HyperPreOp in the form that models use. tests/ops has the other forms and ops.
#pragma once

#include "device/device.h"
#include "ops/hyper.h"

namespace trivet {

/// Throws a WrongResult unless the outputs are as the reference says.
void check_hyper_connection(Device& device, Stream& stream, const HyperShape& shape);

}  // namespace trivet
