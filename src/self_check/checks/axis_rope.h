#pragma once

#include "device/device.h"
#include "ops/ops.h"

namespace trivet {

struct AxisRopeCase {
  int tokens = 1;
  int heads = 1;
  int head_size = 64;
  int rotated = 64;
  int gap = 0;  ///< values after each head, which must stay as they are
  bool norm = false;
  Rope::Pairing pairing = Rope::Pairing::Halves;
};

/// Runs a RopeOp with three axes, and throws a WrongResult unless the output is as the reference says.
void check_axis_rope(Device& device, Stream& stream, const AxisRopeCase& test);

}  // namespace trivet
