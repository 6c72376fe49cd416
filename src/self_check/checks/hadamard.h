#pragma once

#include "device/device.h"

namespace trivet {

struct HadamardCase {
  int rows = 1;
  int columns = 128;
  int block = 128;
  bool signs = false;
  bool inverse = false;
  bool norm = false;
  bool in_place = false;
};

/// Throws a WrongResult unless the output is as the reference says.
void check_hadamard(Device& device, Stream& stream, const HadamardCase& test);

}  // namespace trivet
