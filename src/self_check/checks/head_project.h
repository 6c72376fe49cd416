#pragma once

#include "self_check/harness/op_harness.h"

namespace trivet {

struct HeadProjectCase {
  TensorType type = TensorType::F32;
  int tokens = 1;
  int heads = 3;
  int rows = 32;  ///< of one head
  int columns = 256;
};

/// Throws a WrongResult if the device differs from the reference.
void check_head_project(Device& device, Stream& stream, const HeadProjectCase& test);

}  // namespace trivet
