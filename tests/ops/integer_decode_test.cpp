// A short test of the decode matvecs alone, for the further runs in tests/sycl, where each kernel is slow to
// compile. Sub-groups of 64 take 2048 columns at a time, so these rows fill part of a pass, and several.

#include "ops/projection_test_base.h"

namespace trivet::test {
namespace {

class IntegerDecode : public ProjectionTestBase {};

TEST_P(IntegerDecode, ShortAndLongRows) {
  using enum TensorType;
  for (const auto& [type, tokens] : {std::pair{Q4_K, 1}, {Q6_K, 1}, {Q8_0, 3}}) {
    for (const int columns : {256, 2304, 8448}) {
      check({.matrices = {{type, 37}}, .columns = columns, .tokens = tokens, .bias = true});
      check({.matrices = {{type, 21}, {type, 21}},
             .columns = columns,
             .tokens = tokens,
             .gated = true,
             .norm = true});
    }
  }
}

TRIVET_ON_EVERY_DEVICE(IntegerDecode);

}  // namespace
}  // namespace trivet::test
