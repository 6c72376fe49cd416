// No launch shape that the search may pick changes a result's bits.

#include <algorithm>
#include <cmath>

#include "self_check/tuning/decode_benchmark.h"
#include "support/compare.h"
#include "support/devices.h"

namespace trivet::test {
namespace {

class Launches : public DeviceTest {
 protected:
  /// Matvecs with a norm, whose rows make every size of work-group stage its input in several rounds.
  std::vector<float> products(const StreamOptions& options, int tokens) {
    constexpr int kColumns = 8448;
    constexpr int kRows = 333;
    Random random;
    const std::unique_ptr<Stream> own = device().create_stream(options);
    OpHarness harness(device(), *own, matmul_limits(tokens, kColumns));
    const Matrix wide = harness.input(random.matrix(TensorType::Q4_K, kRows, kColumns));
    const Matrix narrow = harness.input(random.matrix(TensorType::Q6_K, 37, kColumns));
    const float* x = harness.input(random.normals(size_t{1} * tokens * kColumns)).data();
    const RmsNorm norm{harness.input(random.gains(kColumns)).data(), 1e-6F};
    const int stride = 2 * kRows + narrow.rows;
    const auto out = harness.output(std::vector<float>(size_t{1} * tokens * stride, NAN));
    harness.ops().project({.x = x,
                           .tokens = tokens,
                           .norm = norm,
                           .projections = {{{wide, nullptr, out.data(), stride},
                                            {narrow, nullptr, out.data() + stride - narrow.rows, stride}}},
                           .projection_count = 2});
    harness.ops().gated_project({x, tokens, norm, wide, wide, out.data() + kRows, stride});
    return harness.download(out);
  }
};

TEST_P(Launches, EveryShapeGivesTheSameBits) {
  if (device().launch_shapes().empty()) GTEST_SKIP() << "only a GPU backend has launch shapes";
  for (const int tokens : {1, 3}) {
    const std::vector<float> expected = products({}, tokens);
    ASSERT_TRUE(std::ranges::all_of(expected, [](float value) { return std::isfinite(value); }));
    for (const LaunchShape& shape : device().launch_shapes()) {
      EXPECT_TRUE(same_bits(products({.shape = shape}, tokens), expected))
          << tokens << " tokens, " << shape.groups_per_core << " groups of " << shape.threads;
    }
  }
}

TEST_P(Launches, AStepGivesTheSameBitsWithAndWithoutGraphs) {
  DecodeBenchmark checker(device(), TensorType::Q4_K, 256, 0);
  const StepTime plain = checker.time({.graphs = false}, 3);
  EXPECT_FALSE(plain.is_graph);
  EXPECT_EQ(checker.time({.graphs = true}, 3).bits, plain.bits);
  EXPECT_NE(checker.time({.graphs = true}, 2).bits, plain.bits);
}

TRIVET_ON_EVERY_DEVICE(Launches);

}  // namespace
}  // namespace trivet::test
