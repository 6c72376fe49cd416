#pragma once

#include <cstdlib>

#include "base/file_test.h"
#include "self_check/self_check.h"
#include "self_check/variant_device.h"

namespace trivet::test {

/// A device with variants, and an empty cache.
class ChoiceTestBase : public FileTest {
 protected:
  ChoiceTestBase() { unsetenv("TRIVET_KERNELS"); }
  ~ChoiceTestBase() override { unsetenv("TRIVET_KERNELS"); }

  /// One start of the program.
  std::vector<std::string> choose() {
    device_.ran.clear();
    testing::internal::CaptureStderr();
    std::vector<std::string> names;
    EXPECT_NO_THROW(names = choose_stream_options(device_, needs_, folder_).variants.value());
    messages_ = testing::internal::GetCapturedStderr();
    return names;
  }

  KernelCache cache() const { return KernelCache(device_, folder_); }

  VariantDevice device_;
  KernelNeeds needs_{{TensorType::Q4_K, TensorType::Q6_K}, {{.size = 32}}};
  std::string messages_;
};

}  // namespace trivet::test
