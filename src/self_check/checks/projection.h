#pragma once

#include <span>
#include <vector>

#include "self_check/harness/op_harness.h"

namespace trivet {

struct MatrixShape {
  TensorType type;
  int rows;
};

struct ProjectionCase {
  std::vector<MatrixShape> matrices;  ///< the projections, or gate and up
  int columns = 256;
  int tokens = 1;
  bool gated = false;
  Activation activation;
  bool norm = false;
  bool bias = false;
  bool accumulate = false;
  int first_column = 0;  ///< where the outputs start in their common buffer
  int gap = 0;           ///< untouched columns after each output
  RowEdit edit;
};

class ProjectionChecker {
 public:
  ProjectionChecker(Device& device, Stream& stream) : device_(device), stream_(stream) {}

  /// Runs the case, and throws a WrongResult unless the whole output buffer is as the reference says.
  void check(const ProjectionCase& test);

 private:
  Device& device_;
  Stream& stream_;
  Random random_;
  HarnessMemory memory_;
};

}  // namespace trivet
