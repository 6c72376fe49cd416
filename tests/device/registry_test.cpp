#include "device/registry.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <deque>
#include <fstream>

#include "base/os/environment.h"
#include "device/backend.h"
#include "device/fake_device.h"

namespace trivet::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::ThrowsMessage;

std::filesystem::path fake_modules() { return program_folder() / "tests/device/modules"; }

TEST(BestDevice, DoesNotDependOnTheOrderOfTheTable) {
  // From the best to the worst. A worse kind has more memory, which must not help it.
  std::deque<FakeDevice> ranked;
  for (const auto& [kind, memory] : {std::pair{DeviceKind::DiscreteGpu, 16U},
                                     {DeviceKind::DiscreteGpu, 8U},
                                     {DeviceKind::IntegratedGpu, 32U},
                                     {DeviceKind::Cpu, 64U},
                                     {DeviceKind::EmulatedGpu, 128U}}) {
    ranked.emplace_back(DeviceInfo{.kind = kind, .memory = memory});
  }
  for (; !ranked.empty(); ranked.pop_front()) {
    std::vector<Device*> table;
    for (FakeDevice& device : ranked) table.push_back(&device);
    std::ranges::sort(table);
    do {
      ASSERT_EQ(&best_device(table), &ranked.front()) << "among " << table.size();
    } while (std::ranges::next_permutation(table).found);
  }
}

TEST(Registry, PrefersTheCardButHonoursAChoice) {
  DeviceRegistry registry(fake_modules());
  ASSERT_EQ(registry.all().size(), 2U);
  EXPECT_EQ(registry.default_device().info().name, "SYCL1");
  EXPECT_EQ(&registry.find("SYCL0"), registry.all()[0]);
  EXPECT_EQ(&registry.find("sycl1"), registry.all()[1]);
}

TEST(Registry, ListsTheChoicesForAnUnknownName) {
  DeviceRegistry registry(fake_modules());
  for (const char* name : {"SYCL2", "SYCL", "Vulkan0", ""}) {
    EXPECT_THAT(
        [&] { registry.find(name); },
        ThrowsMessage<Error>(AllOf(HasSubstr("'" + std::string(name) + "'"), HasSubstr("SYCL0, SYCL1"))));
  }
}

TEST(Registry, RefusesAModuleOfAnotherVersion) {
  DeviceRegistry registry(fake_modules());
  EXPECT_THAT([&] { registry.find("CUDA0"); },
              ThrowsMessage<Error>(AllOf(HasSubstr("version " + std::to_string(kBackendVersion + 1)),
                                         HasSubstr("build both again"))));
}

TEST(Registry, PassesOnWhyABackendHasNoDevice) {
  DeviceRegistry registry(fake_modules());
  EXPECT_THAT([&] { registry.find("none"); }, ThrowsMessage<Error>(HasSubstr("CPU: the driver is too old")));
  const std::vector<DeviceRegistry::Unavailable> absent = registry.unavailable();
  ASSERT_EQ(absent.size(), 3U);
  EXPECT_EQ(absent[2].backend, "CPU");
  EXPECT_EQ(absent[2].reason, "the driver is too old");
}

TEST(Registry, NamesAMissingModule) {
  DeviceRegistry registry(fake_modules() / "absent");
  EXPECT_TRUE(registry.all().empty());
  EXPECT_THAT([&] { registry.find("SYCL0"); },
              ThrowsMessage<Error>(AllOf(HasSubstr("not built"), HasSubstr("libtrivet-sycl.so"))));
  EXPECT_THAT([&] { registry.find("rocm0"); }, ThrowsMessage<Error>(HasSubstr("libtrivet-hip.so")));
  EXPECT_THAT([&] { registry.default_device(); }, ThrowsMessage<Error>(HasSubstr("libtrivet-cpu.so")));
}

TEST(Registry, NamesAModuleThatDoesNotLoad) {
  const std::filesystem::path folder = fake_modules() / "damaged";
  std::filesystem::create_directories(folder);
  std::ofstream(folder / "libtrivet-cuda.so") << "not a library";
  DeviceRegistry registry(folder);
  EXPECT_THAT([&] { registry.find("CUDA0"); },
              ThrowsMessage<Error>(HasSubstr("libtrivet-cuda.so did not load")));
}

}  // namespace
}  // namespace trivet::test
