#include "self_check/cases.h"

#include <gmock/gmock.h>

#include "support/devices.h"

namespace trivet::test {
namespace {

class FamilyCases : public DeviceTest {};

TEST_P(FamilyCases, PassOnAWorkingDevice) {
  KernelNeeds needs{.formats = {TensorType::Q8_0}};
  add_every_family(needs);
  needs.formats.clear();
  std::vector<std::string> names;
  for (const KernelSuite& suite : all_suites(needs)) {
    for (const KernelCase& test : suite.cases) {
      names.push_back(suite.name + ": " + test.name);
      EXPECT_NO_THROW(test.run(device(), stream())) << names.back();
    }
  }
  EXPECT_THAT(names, testing::IsSupersetOf({"decode matvec: Q8_0 experts", "prompt matmul: Q8_0 experts",
                                            "routing: softmax", "convolution: decode", "delta rule: prompt",
                                            "delta rule: Mamba-2 prompt", "hyper-connections: decode",
                                            "compressed attention: prompt"}));
}

TRIVET_ON_EVERY_DEVICE(FamilyCases);

}  // namespace
}  // namespace trivet::test
