// The ops of ops/plain.h. Each check runs its case, and throws a WrongResult unless the output is as the
// reference says.
#pragma once

#include "device/device.h"
#include "ops/plain.h"
#include "self_check/harness/random.h"

namespace trivet {

struct NormCase {
  NormOp::Kind kind = NormOp::Kind::Rms;
  int rows = 1;
  int columns = 100;
  bool weight = false;
  bool bias = false;
  bool accumulate = false;
  bool in_place = false;
  bool out_scale = false;
  RowEdit edit;
};

void check_norm(Device& device, Stream& stream, const NormCase& test);

struct PointwiseCase {
  int rows = 1;
  int columns = 100;
  float input_scale = 1;
  Activation activation;
  float scale = 1;
  bool times = false;
  bool accumulate = false;
  bool in_place = false;
  int gap = 0;  ///< columns after each row of the output, which must keep their values
  RowEdit edit;
};

void check_pointwise(Device& device, Stream& stream, const PointwiseCase& test);

}  // namespace trivet
