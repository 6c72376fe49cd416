#include "tools/doctor/speed.h"

#include "fixtures/choice_test_base.h"

namespace trivet::test {
namespace {

class Speed : public ChoiceTestBase {};

TEST_F(Speed, IsMeasuredWithTheKernelsAndTheShapeThatAModelGets) {
  device_.shapes = {{512, 1}, {256, 2}};
  device_.description.peak_bandwidth = 1e12;
  cache().save({.winners = {{KernelRole::PromptMatmul, "slow"}}, .shapes = {{"Q4_K dot", {256, 2}}}});
  choose();
  device_.ran.clear();

  std::map<std::string, std::string> lines;
  for (const Finding& finding : measure_speed(device_, TensorType::Q4_K, folder_))
    lines[finding.subject] = finding.detail;
  using testing::MatchesRegex;
  EXPECT_EQ(lines["kernels"], "slow, dot, flash");
  EXPECT_EQ(lines["launch shape"], "256 threads, 2 to a core");
  EXPECT_THAT(lines["launch"], MatchesRegex("[0-9.]+ us one by one, no working graphs; graphs are off"));
  EXPECT_THAT(lines["decode"], MatchesRegex("[0-9.]+ GB/s of Q4_K weights, [0-9]+% of the peak"));
  EXPECT_THAT(lines["matmul"], MatchesRegex("[0-9.e-]+ TFLOP/s with Q4_K weights"));
  EXPECT_THAT(device_.ran, testing::IsSupersetOf({"dot Q4_K", "slow Q4_K"}));
  EXPECT_EQ(device_.streams.back().shape, (LaunchShape{256, 2}));
}

}  // namespace
}  // namespace trivet::test
