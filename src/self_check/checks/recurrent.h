// The recurrent ops, in the form that models use. tests/ops has the other forms. Each check takes one
// sequence of this many tokens, and throws a WrongResult unless the outputs are as the reference says.
#pragma once

#include "device/device.h"

namespace trivet {

void check_convolution(Device& device, Stream& stream, int tokens);
void check_delta_rule(Device& device, Stream& stream, int tokens);
void check_mamba(Device& device, Stream& stream, int tokens);

struct MambaNormCase {
  int tokens = 1;
  int groups = 2;
  int heads = 5;  ///< in a group
  int head_size = 64;
};

void check_mamba_norm(Device& device, Stream& stream, const MambaNormCase& test);

}  // namespace trivet
