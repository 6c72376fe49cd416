#include "engine/engine.h"

#include "device/registry.h"
#include "fixtures/choice_test_base.h"
#include "fixtures/tiny_model.h"

namespace trivet::test {
namespace {

class EngineWithVariants : public ChoiceTestBase {
 protected:
  ~EngineWithVariants() override { unsetenv("XDG_CACHE_HOME"); }
};

TEST_F(EngineWithVariants, ChecksWhatTheModelNeedsAndRunsTheKernelsThatPass) {
  setenv("XDG_CACHE_HOME", folder_.c_str(), 1);
  device_.flaws["fast"] = {};
  DeviceRegistry registry;
  const Model model(tiny_model({.type = TensorType::Q5_0}));
  Engine engine(model, device_, registry.find("CPU"), {.key_type = TensorType::Q8_0});
  EXPECT_THAT(KernelCache(device_).load().variants["slow"].passed, testing::ElementsAre("Q5_0"));
  EXPECT_THAT(KernelCache(device_).load().variants["flash"].passed, testing::ElementsAre("head 32 Q8_0/F16"));

  device_.ran.clear();
  Sequence sequence = engine.start_sequence();
  engine.evaluate({&sequence, std::vector<Token>(9, 1)}, 1, [](const Prediction&) {});
  EXPECT_THAT(device_.ran, testing::UnorderedElementsAre("slow Q5_0", "dot Q5_0", "flash Q8_0"));
}

TEST_F(EngineWithVariants, LaunchesAsTheCacheSays) {
  setenv("XDG_CACHE_HOME", folder_.c_str(), 1);
  device_.shapes = {{512, 1}, {256, 2}};
  KernelCache(device_).save({.shapes = {{"Q5_0 dot", {256, 2}}}});
  DeviceRegistry registry;
  const Model model(tiny_model({.type = TensorType::Q5_0}));
  const Engine engine(model, device_, registry.find("CPU"), {});
  EXPECT_THAT(device_.streams, testing::Contains(testing::Field(&StreamOptions::shape, LaunchShape{256, 2})));
}

}  // namespace
}  // namespace trivet::test
