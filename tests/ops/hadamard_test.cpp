// HadamardOp. src/ops/reference derives the tolerances.
#include "self_check/checks/hadamard.h"
#include "support/devices.h"

namespace trivet::test {
namespace {

class Hadamard : public DeviceTest {
 protected:
  void check(const HadamardCase& test) { ASSERT_NO_THROW(check_hadamard(device(), stream(), test)); }
};

TEST_P(Hadamard, EveryBlockSize) {
  for (int block = 1; block <= HadamardOp::kMaxBlock; block *= 2)
    check({.columns = block < 2048 ? 3 * block : block, .block = block, .signs = true, .norm = true});
}

TEST_P(Hadamard, EveryCombinationOfOptions) {
  // The last piece of a row is short, on a GPU and on the CPU.
  for (int options = 0; options < 4; ++options) {
    HadamardCase test{
        .rows = 3, .columns = 8288, .block = 32, .signs = (options & 1) != 0, .inverse = (options & 2) != 0};
    check(test);
    test.in_place = true;
    check(test);
    test.in_place = false;
    test.norm = true;
    check(test);
  }
}

TRIVET_ON_EVERY_DEVICE(Hadamard);

}  // namespace
}  // namespace trivet::test
