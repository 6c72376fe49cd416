#include "self_check/checks/axis_rope.h"

#include <gtest/gtest.h>

#include "support/devices.h"

namespace trivet::test {
namespace {

class AxisRopeTest : public DeviceTest {
 protected:
  void check(const AxisRopeCase& test) { ASSERT_NO_THROW(check_axis_rope(device(), stream(), test)); }
};

TEST_P(AxisRopeTest, TurnsWholeHeads) {
  for (const int size : {2, 72, kMaxHeadSize})
    check({.tokens = 7, .heads = 19, .head_size = size, .rotated = size});
}

TEST_P(AxisRopeTest, NormalizesAllOfAHeadAndLeavesItsGate) {
  for (const auto pairing : {Rope::Pairing::Adjacent, Rope::Pairing::Halves})
    check({.tokens = 5, .heads = 3, .head_size = 256, .gap = 256, .norm = true, .pairing = pairing});
}

TRIVET_ON_EVERY_DEVICE(AxisRopeTest);

}  // namespace
}  // namespace trivet::test
