#include "support/devices.h"

#include "base/comma_list.h"
#include "base/os/environment.h"
#include "device/registry.h"

namespace trivet::test {
namespace {

/// Never destroyed, because a GPU runtime's own statics would be gone by then.
DeviceRegistry& registry() {
  static auto* const instance = new DeviceRegistry;
  return *instance;
}

std::vector<std::string> required_names() {
  return split_list(environment_variable("TRIVET_TEST_DEVICES").value_or(""));
}

}  // namespace

std::vector<std::string> device_names() {
  std::vector<std::string> names = required_names();
  if (!names.empty()) return names;
  for (const Device* device : registry().all()) names.push_back(device->info().name);
  for (const auto& absent : registry().unavailable()) names.push_back(absent.backend);
  return names;
}

void DeviceTest::SetUp() {
  try {
    device_ = &registry().find(GetParam());
  } catch (const Error& error) {
    if (required_names().empty()) GTEST_SKIP() << error.what();
    FAIL() << error.what();
  }
  stream_ = device_->create_stream({});
}

}  // namespace trivet::test
