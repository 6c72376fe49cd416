// The fixture of the ProjectOp and GatedProjectOp tests.
#pragma once

#include <array>
#include <optional>

#include "self_check/checks/projection.h"
#include "support/devices.h"
#include "support/formats.h"

namespace trivet::test {

/// One count for each kind of kernel: a vector, a few vectors, and tiles with a ragged edge.
inline constexpr std::array kTokenCounts{1, 3, 8, 13, 19, 70};

class ProjectionTestBase : public DeviceTest {
 protected:
  void check(const ProjectionCase& test) {
    if (!checker_) checker_.emplace(device(), stream());
    ASSERT_NO_THROW(checker_->check(test));
  }

 private:
  std::optional<ProjectionChecker> checker_;
};

}  // namespace trivet::test
