#pragma once

#include "self_check/checks/compressed/steps.h"

namespace trivet {

struct DilatedConvCase {
  int channels = 300;
  int width = 4;
  int dilation = 3;
};

/// Runs a DilatedConvOp through the schedule, and throws a WrongResult unless each sequence gets what the
/// reference gives for it as a whole.
void check_dilated_conv(Device& device, Stream& stream, const DilatedConvCase& shape,
                        const RunSchedule& schedule);

}  // namespace trivet
