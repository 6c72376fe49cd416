// Runs a test suite on every device.
#pragma once

#include <gtest/gtest.h>

#include <memory>
#include <string>
#include <vector>

#include "device/device.h"

namespace trivet::test {

/// The names in TRIVET_TEST_DEVICES. Without that variable: every device, and each backend that has none.
std::vector<std::string> device_names();

/// A test whose parameter is a device's name. It is skipped if the device is absent, unless
/// TRIVET_TEST_DEVICES names that device: then it fails.
class DeviceTest : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override;

  Device& device() { return *device_; }
  Stream& stream() { return *stream_; }

 private:
  Device* device_ = nullptr;
  std::unique_ptr<Stream> stream_;
};

}  // namespace trivet::test

/// Instantiates a DeviceTest suite. Its tests are named Suite.Test/DEVICE.
#define TRIVET_ON_EVERY_DEVICE(Suite)                                                  \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::ValuesIn(::trivet::test::device_names()), \
                           [](const auto& test) { return test.param; })
