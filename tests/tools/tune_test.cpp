#include "tools/tune.h"

#include "fixtures/choice_test_base.h"

namespace trivet::test {
namespace {

using testing::UnorderedElementsAre;

class Tune : public ChoiceTestBase {
 protected:
  Tuning tune_and_save() {
    const Tuning tuning =
        tune(device_, needs_, [&](Device&, KernelRole, std::string_view kernel, const KernelNeeds&) {
          return seconds_.at(std::string(kernel));
        });
    cache().save(tuning.record);
    return tuning;
  }

  std::map<std::string, double> seconds_{{"stand-in", 9}, {"fast", 3},  {"slow", 2},
                                         {"dot", 6},      {"flash", 1}, {"portable", 5}};
};

TEST_F(Tune, LaterStartsTakeTheWinnersWithoutAnotherCheck) {
  EXPECT_EQ(tune_and_save().times.size(), 8U);
  EXPECT_THAT(choose(), UnorderedElementsAre("slow", "flash"));
  EXPECT_THAT(device_.ran, testing::IsEmpty());
}

TEST_F(Tune, AVariantThatIsNoDefaultCanWin) {
  seconds_["stand-in"] = 1;
  tune_and_save();
  EXPECT_THAT(choose(), UnorderedElementsAre("stand-in", "flash"));
}

TEST_F(Tune, AWrongVariantIsNotTimed) {
  device_.flaws["slow"] = {};
  seconds_.erase("slow");
  EXPECT_EQ(tune_and_save().record.winners.at(KernelRole::PromptMatmul), "fast");
}

TEST_F(Tune, AWinnerIsStillCheckedOnNewFormats) {
  device_.flaws["slow"] = {.type = TensorType::F16};
  tune_and_save();
  needs_.formats = {TensorType::F16};
  EXPECT_THAT(choose(), UnorderedElementsAre("fast", "flash"));
}

TEST_F(Tune, GivesADroppedVariantAnotherChance) {
  device_.flaws["flash"] = {Flaw::Kind::Throws};
  EXPECT_THAT(choose(), UnorderedElementsAre("fast", "dot"));
  device_.flaws.clear();
  tune_and_save();
  EXPECT_THAT(choose(), UnorderedElementsAre("slow", "flash"));
}

TEST_F(Tune, SearchesTheLaunchesOfTheWinners) {
  device_.shapes = {{512, 1}, {256, 2}};
  const Tuning tuning = tune_and_save();
  EXPECT_EQ(tuning.shapes.times.size(), 2U);
  EXPECT_THAT(cache().load().shapes,
              testing::ElementsAre(testing::Pair("Q4_K portable", tuning.shapes.winner)));
  EXPECT_EQ(cache().load().graphs, false);
}

TEST_F(Tune, TimingRunsTheKernelThatItNames) {
  needs_.formats = {TensorType::Q4_K};
  EXPECT_GT(time_kernel(device_, KernelRole::DecodeMatvec, "dot", needs_), 0);
  EXPECT_GT(time_kernel(device_, KernelRole::PromptMatmul, "slow", needs_), 0);
  EXPECT_GT(time_kernel(device_, KernelRole::PromptAttention, kPortable, needs_), 0);
  device_.variants.push_back({"sweep", KernelRole::DecodeAttention});
  EXPECT_GT(time_kernel(device_, KernelRole::DecodeAttention, "sweep", needs_), 0);
  EXPECT_THAT(device_.ran, UnorderedElementsAre("dot Q4_K", "slow Q4_K", "portable F16", "sweep F16"));
}

}  // namespace
}  // namespace trivet::test
