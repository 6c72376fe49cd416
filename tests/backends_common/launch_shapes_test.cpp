#include "backends/common/launch_shapes.h"

#include <gmock/gmock.h>

#include "kernels/matmul/matvec.h"

namespace trivet::common {
namespace {

constexpr kernels::Cores kA770{.count = 32, .threads = 1024, .largest_group = 512, .local_bytes = 128 << 10};

TEST(LaunchShapes, TheFirstFillsACoreWithTheLargestGroups) {
  EXPECT_EQ(launch_shapes_for(kA770).front(), (LaunchShape{512, 2}));
  EXPECT_EQ(launch_shapes_for({.threads = 1280, .largest_group = 1024}).front(), (LaunchShape{1024, 1}));
}

TEST(LaunchShapes, AreFewAndDistinctAndMadeOfWholeSubGroups) {
  for (const int threads : {256, 448, 512, 896, 1024, 1280, 2048}) {
    for (const int largest : {256, 448, 512, 1024}) {
      const std::vector<LaunchShape> shapes =
          launch_shapes_for({.threads = threads, .largest_group = largest});
      EXPECT_THAT(shapes, testing::SizeIs(testing::AllOf(testing::Gt(1), testing::Le(12))));
      for (const LaunchShape& shape : shapes) {
        EXPECT_EQ(std::ranges::count(shapes, shape), 1);
        EXPECT_LE(shape.threads, largest);
        EXPECT_EQ(shape.threads % 64, 0);
        EXPECT_GE(shape.groups_per_core, 1);
      }
    }
  }
}

TEST(LaunchShapes, ACoreGetsNoMoreGroupsThanItsLocalMemoryHolds) {
  const kernels::Queue queue{.cores = kA770, .shape = {128, 8}};
  EXPECT_EQ(kernels::most_groups(queue, 5 << 10), 8 * 32);
  EXPECT_EQ(kernels::most_groups(queue, 18 << 10), 5 * 32);
  EXPECT_EQ(kernels::most_groups(queue, 130 << 10), 32);
}

TEST(LaunchShapes, FewRowsSpreadOverAllCoresButTakeNoSecondGroup) {
  const kernels::Queue queue{.cores = kA770};
  EXPECT_EQ(kernels::useful_groups(queue, 6144, 64), 96);
  EXPECT_EQ(kernels::useful_groups(queue, 512, 64), 32);
  EXPECT_EQ(kernels::useful_groups(queue, 6, 64), 2);
}

}  // namespace
}  // namespace trivet::common
