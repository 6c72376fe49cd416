// What the tests of ProjectOp and GatedProjectOp are written in.
#pragma once

#include <array>
#include <functional>
#include <span>
#include <vector>

#include "support/devices.h"
#include "support/random.h"

namespace trivet::test {

struct MatrixShape {
  TensorType type;
  int rows;
};

/// Changes one token's activations, which start as normal values.
using RowEdit = std::function<void(int token, std::span<float> x)>;

struct ProjectionCase {
  std::vector<MatrixShape> matrices;  ///< the projections, or gate and up
  int columns = 256;
  int tokens = 1;
  bool gated = false;
  bool norm = false;
  bool bias = false;
  bool accumulate = false;
  int first_column = 0;  ///< where the outputs start in their common buffer
  int gap = 0;           ///< untouched columns after each output
  RowEdit edit;
};

/// One count for each kind of kernel: a vector, a few vectors, and tiles with a ragged edge.
inline constexpr std::array kTokenCounts{1, 3, 8, 19, 70};

class ProjectionTestBase : public DeviceTest {
 protected:
  /// Runs the case on the device, and compares the whole output buffer with the definition.
  void check(const ProjectionCase& test);

  Random random_;
};

}  // namespace trivet::test
