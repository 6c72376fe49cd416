#include "self_check/tuning/launch_search.h"

#include "fixtures/choice_test_base.h"

namespace trivet::test {
namespace {

const std::vector<LaunchShape> kShapes{{512, 1}, {256, 2}, {128, 4}};

/// The step of a device on which graphs take `seconds`, and other launches 1.
StepTimer with_graphs(double seconds, bool by_default, uint32_t bits = 0) {
  return [=](const StreamOptions& options) {
    return options.graphs.value_or(by_default) ? StepTime{seconds, true, {bits}} : StepTime{1, false, {0}};
  };
}

TEST(GraphSearch, TakesTheClearlyFasterWayAndElseTheBackends) {
  for (const bool by_default : {false, true}) {
    EXPECT_TRUE(search_graphs(with_graphs(0.9, by_default), {}).graphs);
    EXPECT_FALSE(search_graphs(with_graphs(1.1, by_default), {}).graphs);
    EXPECT_EQ(search_graphs(with_graphs(0.99, by_default), {}).graphs, by_default);
    EXPECT_EQ(search_graphs(with_graphs(1.01, by_default), {}).graphs, by_default);
  }
}

TEST(GraphSearch, DropsGraphsThatChangeABitOrFailOrAreNone) {
  const StepTimer failing = [](const StreamOptions& options) {
    if (options.graphs.value_or(true)) throw Error("no graphs today");
    return StepTime{1};
  };
  const StepTimer pretending = [](const StreamOptions& options) {
    return StepTime{options.graphs == true ? 0.5 : 1};
  };
  for (const StepTimer& timer : {with_graphs(0.5, true, 1), failing, pretending}) {
    const GraphSearch search = search_graphs(timer, {});
    EXPECT_FALSE(search.graphs);
    EXPECT_FALSE(search.in_graph);
  }
}

/// By the threads in a work-group. A shape that is not listed fails.
LaunchShape winner_among(const std::map<int, StepTime>& times) {
  const StepTimer timer = [&](const StreamOptions& options) {
    if (!times.contains(options.shape.value().threads)) throw Error("no such work-groups");
    return times.at(options.shape.value().threads);
  };
  return search_shapes(timer, kShapes, {}).winner;
}

TEST(ShapeSearch, TakesTheFastestIfItClearlyBeatsTheFirst) {
  EXPECT_EQ(winner_among({{512, {1}}, {256, {0.9}}, {128, {0.8}}}), kShapes[2]);
  EXPECT_EQ(winner_among({{512, {1}}, {256, {0.995}}, {128, {2}}}), kShapes[0]);
}

TEST(ShapeSearch, DropsAShapeThatChangesABitOrFails) {
  EXPECT_EQ(winner_among({{512, {1}}, {256, {0.9}}, {128, {0.5, false, {1}}}}), kShapes[1]);
  EXPECT_EQ(winner_among({{512, {1}}, {128, {0.9}}}), kShapes[2]);
}

TEST(ShapeSearch, DoesNotBlameTheFirstShapeForACardThatWasAsleep) {
  const StepTimer timer = [calls = 0](const StreamOptions&) mutable {
    return StepTime{calls++ == 0 ? 2.0 : 1.0};
  };
  EXPECT_EQ(search_shapes(timer, kShapes, {}).winner, kShapes[0]);
}

class KeptLaunches : public ChoiceTestBase {
 protected:
  KeptLaunches() {
    unsetenv("TRIVET_GRAPHS");
    device_.shapes = kShapes;
  }
  ~KeptLaunches() override { unsetenv("TRIVET_GRAPHS"); }

  StreamOptions start() { return choose_stream_options(device_, needs_, folder_); }
};

TEST_F(KeptLaunches, ServeTheirOwnFormatAndKernel) {
  cache().save({.graphs = true, .shapes = {{"Q4_K dot", kShapes[1]}, {"Q4_K portable", kShapes[2]}}});
  EXPECT_EQ(start().shape, kShapes[1]);
  EXPECT_EQ(start().graphs, true);
  setenv("TRIVET_KERNELS", "portable", 1);
  EXPECT_EQ(start().shape, kShapes[2]);
  needs_.formats = {TensorType::Q6_K};
  EXPECT_EQ(start().shape, std::nullopt);
}

TEST_F(KeptLaunches, AShapeThatTheDeviceDoesNotOfferIsForgotten) {
  cache().save({.shapes = {{"Q4_K dot", {7, 1}}}});
  EXPECT_EQ(start().shape, std::nullopt);
}

TEST_F(KeptLaunches, TheVariableOutranksThem) {
  cache().save({.graphs = true});
  setenv("TRIVET_GRAPHS", "off", 1);
  EXPECT_EQ(start().graphs, std::nullopt);
  EXPECT_EQ(cache().load().graphs, true);
  setenv("TRIVET_GRAPHS", "maybe", 1);
  EXPECT_ERROR(start(), "TRIVET_GRAPHS is 'maybe'; choose from: on, off");
}

TEST_F(KeptLaunches, AFullGpuKeepsItsUsualOnesAndIsSearchedAnotherTime) {
  device_.variants.clear();
  device_.description.kind = DeviceKind::DiscreteGpu;
  device_.is_full = true;
  EXPECT_EQ(start().shape, std::nullopt);
  EXPECT_EQ(cache().load(), KernelRecord{});
}

}  // namespace
}  // namespace trivet::test
