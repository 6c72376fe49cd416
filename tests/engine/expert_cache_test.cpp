// The decisions about experts in host memory, without a device.
#include <gmock/gmock.h>

#include <algorithm>
#include <numeric>

#include "engine/experts/miss_planner.h"
#include "self_check/harness/random.h"

namespace trivet::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::SizeIs;
using testing::UnorderedElementsAre;

class Misses : public testing::Test {
 protected:
  static constexpr int kExpertCount = 256;
  static constexpr int kSlots = 64;
  static constexpr int kChosen = 8;
  /// A laptop's: the CPU computes ten experts while one crosses the bus.
  static constexpr ExpertCosts kSlowBus{.copy = 10, .read = 1, .multiply = 0.25};

  struct Totals {
    int hits = 0;
    int copies = 0;
  };

  void step(MissPlanner& planner, const std::vector<int>& experts, int tokens = 1) {
    std::vector<ExpertChoice> choices;
    choices.reserve(experts.size());
    for (const int expert : experts) choices.push_back({expert, 1});
    cache_.count(choices, tokens);
    planner.share(cache_);
  }

  /// Tokens that choose evenly among the experts from `first` on.
  Totals generate(MissPlanner& planner, int tokens, int first) {
    std::vector<int> candidates(kExpertCount - first);
    std::iota(candidates.begin(), candidates.end(), first);
    Totals totals;
    for (int token = 0; token < tokens; ++token) {
      random_.shuffle(candidates);
      step(planner, {candidates.begin(), candidates.begin() + kChosen});
      const auto copies = static_cast<int>(planner.admitted().size() + planner.streamed().size());
      totals.copies += copies;
      totals.hits += kChosen - copies - static_cast<int>(planner.on_cpu().size());
    }
    return totals;
  }

  ExpertCache cache_{kExpertCount, kSlots};
  Random random_;
};

TEST_F(Misses, TheBusTakesItsShareIntoSlotsThatTheStepDoesNotUse) {
  MissPlanner planner(ExpertCosts::with_bus_share(0.5));
  step(planner, {0, 1, 100, 101, 102, 103});
  EXPECT_THAT(planner.admitted(), SizeIs(2));
  EXPECT_THAT(planner.on_cpu(), SizeIs(2));
  EXPECT_TRUE(cache_.holds(0) && cache_.holds(1));
  for (const int expert : planner.admitted()) EXPECT_TRUE(cache_.holds(expert));
}

TEST_F(Misses, TheBusTakesTheExpertsWithTheMostTokens) {
  MissPlanner planner(kSlowBus);
  std::vector<int> experts(100, 200);
  experts.insert(experts.end(), {101, 102, 102});
  step(planner, experts, 100);
  EXPECT_THAT(planner.admitted(), ElementsAre(200));
  EXPECT_THAT(planner.on_cpu(), UnorderedElementsAre(101, 102));
}

TEST_F(Misses, ManyCopiesPassByTheCache) {
  MissPlanner planner(ExpertCosts::with_bus_share(1));
  std::vector<int> experts(100);
  std::iota(experts.begin(), experts.end(), kSlots);
  step(planner, experts, 20);
  EXPECT_THAT(planner.admitted(), IsEmpty());
  EXPECT_TRUE(std::ranges::equal(planner.streamed(), experts));
}

TEST_F(Misses, WithoutAShareNothingCrossesTheBus) {
  MissPlanner planner(ExpertCosts::with_bus_share(0));
  EXPECT_EQ(generate(planner, 500, kExpertCount - 16).copies, 0);
}

TEST_F(Misses, UniformRoutingLeavesASlowBusAlone) {
  MissPlanner planner(kSlowBus);
  constexpr int kTokens = 3000;
  // The copies take less than a fiftieth of the time that the CPU spends on its six misses a token.
  EXPECT_LT(generate(planner, kTokens, 0).copies * kSlowBus.copy, kTokens * 6 * kSlowBus.read / 50);
}

TEST_F(Misses, TheCacheFollowsTheTextOnAnyBus) {
  for (const ExpertCosts& costs : {kSlowBus, ExpertCosts::with_bus_share(0.5)}) {
    cache_ = {kExpertCount, kSlots};
    MissPlanner planner(costs);
    generate(planner, 500, 0);
    generate(planner, 1000, kExpertCount - 40);
    EXPECT_GT(generate(planner, 100, kExpertCount - 40).hits, 100 * kChosen * 9 / 10);
  }
}

}  // namespace
}  // namespace trivet::test
