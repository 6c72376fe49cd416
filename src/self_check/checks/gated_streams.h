#pragma once

#include "device/device.h"
#include "ops/gated_streams.h"
#include "self_check/harness/random.h"

namespace trivet {

/// Runs each op of ops/gated_streams.h, and throws a WrongResult unless its output is as the reference says.
/// `edit` changes the rows of the streams.
void check_gated_streams(Device& device, Stream& stream, const StreamShape& shape, const RowEdit& edit = {});

}  // namespace trivet
