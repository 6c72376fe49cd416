// The SYCL backend's memory and failures, on its CPU device.

#include <gmock/gmock.h>

#include <algorithm>
#include <cstdlib>
#include <list>

#include "base/os/environment.h"
#include "device/registry.h"
#include "self_check/harness/op_harness.h"

namespace trivet::test {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

class SyclDevice : public testing::Test {
 protected:
  void SetUp() override {
    if (find_processor() != nullptr) return;
    ASSERT_THAT(environment_variable("TRIVET_TEST_DEVICES").value_or(""), testing::Not(HasSubstr("SYCL")));
    GTEST_SKIP() << "SYCL's CPU device is absent; scripts/test --sycl installs it";
  }

  /// Each call opens the device again, with a new context.
  Device* find_processor() {
    const std::vector<Device*> devices = registries_.emplace_back().all();
    const auto found = std::ranges::find(devices, DeviceKind::EmulatedGpu,
                                         [](const Device* device) { return device->info().kind; });
    return found != devices.end() ? *found : nullptr;
  }

  Device& open_with(const char* variable, const char* value) {
    setenv(variable, value, 1);  // NOLINT(concurrency-mt-unsafe)
    Device* device = find_processor();
    unsetenv(variable);                                       // NOLINT(concurrency-mt-unsafe)
    if (device == nullptr) registries_.back().find("SYCL0");  // throws the reason
    return *device;
  }

  /// The second of two rows of two values, by way of a kernel.
  static std::vector<float> gather_second_row(Device& device, Stream& stream) {
    OpHarness harness(device, stream, matmul_limits(1, 2));
    const auto in = harness.input(std::vector<float>{1, 2, 3, 4});
    const auto index = harness.input(std::vector<int32_t>{1});
    const auto out = harness.output(std::vector<float>(2));
    harness.ops().gather({in.data(), index.data(), 1, 2, out.data()});
    return harness.download(out);
  }

 private:
  std::list<DeviceRegistry> registries_;
};

TEST_F(SyclDevice, KernelsReadWhatTheHostWroteInPlace) {
  EXPECT_FALSE(find_processor()->info().shares_host_memory);
  for (const char* kind : {"shared", "host"}) {
    Device& device = open_with("TRIVET_SYCL_MEMORY", kind);
    ASSERT_TRUE(device.info().shares_host_memory);
    const auto stream = device.create_stream({});
    OpHarness harness(device, *stream, matmul_limits(1, 2));
    const Buffer rows(device, 4 * sizeof(float), MemoryKind::Device);
    float* values = rows.span().as<float>();
    std::fill_n(values, 2, 7.0F);
    harness.ops().gather({values, harness.input(std::vector<int32_t>{0}).data(), 1, 2, values + 2});
    stream->synchronize();
    EXPECT_THAT(std::vector(values, values + 4), Each(7.0F)) << kind;
  }
}

TEST_F(SyclDevice, APointerOfAnotherContextIsNamedAsForeign) {
  Device& device = *find_processor();
  const Buffer own(device, 64, MemoryKind::Device);
  const Buffer other(*find_processor(), 64, MemoryKind::Pinned);
  Span mislabelled = other.span();
  mislabelled.device = &device;
  const auto stream = device.create_stream({});
  const auto is_foreign = ThrowsMessage<Error>(HasSubstr("foreign pointer"));
  EXPECT_THAT([&] { stream->copy(mislabelled, own.span()); }, is_foreign);
  EXPECT_THAT([&] { stream->copy(own.span(), mislabelled); }, is_foreign);
  EXPECT_THAT([&] { stream->zero(mislabelled); }, is_foreign);
}

TEST_F(SyclDevice, TheSwitchOfLlamaCppTurnsPinningOff) {
  EXPECT_TRUE(open_with("GGML_SYCL_ENABLE_HOST_PINNED_MEM", "1").info().reads_pinned_memory);
  Device& device = open_with("GGML_SYCL_ENABLE_HOST_PINNED_MEM", "0");
  EXPECT_FALSE(device.info().reads_pinned_memory);
  EXPECT_THAT(gather_second_row(device, *device.create_stream({})), ElementsAre(3, 4));
}

TEST_F(SyclDevice, AnAllocationOverTheCapGivesNull) {
  Device& device = *find_processor();
  EXPECT_EQ(device.allocate(device.info().max_allocation + 1, MemoryKind::Device), nullptr);
}

TEST_F(SyclDevice, AVariantThatFailsToBuildThrowsAndLeavesTheDeviceUsable) {
  Device& device = open_with("TRIVET_SYCL_STAND_INS", "off");
  if (device.kernel_variants().empty()) GTEST_SKIP() << "TRIVET_SYCL_VARIANTS is off";
  const auto stream = device.create_stream({.variants = std::vector<std::string>{"dp4a"}});
  OpHarness harness(device, *stream, matmul_limits(1, 32));
  const auto weights =
      harness.input(std::vector<std::byte>(device.layout().matrix_bytes(TensorType::Q8_0, 1, 32)));
  ProjectOp op{.x = harness.input(std::vector<float>(32)).data(), .tokens = 1};
  op.projections[0] = {.weights = {weights.data(), TensorType::Q8_0, 1, 32},
                       .out = harness.output(std::vector<float>(1)).data(),
                       .out_stride = 1};
  EXPECT_THAT([&] { harness.ops().project(op); }, ThrowsMessage<Error>(HasSubstr("launching a kernel")));
  EXPECT_THAT(gather_second_row(device, *stream), ElementsAre(3, 4));
}

TEST_F(SyclDevice, AnUnknownSettingIsNamed) {
  EXPECT_THAT([&] { open_with("TRIVET_SYCL_WIDTH", "7"); },
              ThrowsMessage<Error>(HasSubstr("TRIVET_SYCL_WIDTH is '7'; choose from: 8, 16, 32, 64")));
}

}  // namespace
}  // namespace trivet::test
