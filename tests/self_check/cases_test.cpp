#include "self_check/cases.h"

#include <gmock/gmock.h>

#include "support/devices.h"

namespace trivet::test {
namespace {

TEST(FamilyNeeds, FollowTheTensors) {
  using enum TensorType;
  KernelNeeds needs;
  add_family_needs(std::vector<Tensor>{{.name = "blk.0.ffn_gate_exps.weight", .type = Q4_K},
                                       {.name = "blk.0.ffn_up_exps.weight", .type = Q4_K},
                                       {.name = "blk.0.ffn_up_exps.bias", .type = F32},
                                       {.name = "blk.0.ffn_down_shexp.weight", .type = Q8_0},
                                       {.name = "blk.0.attn_q.weight", .type = Q6_K},
                                       {.name = "blk.0.ssm_conv1d.weight", .type = F32}},
                   needs);
  EXPECT_THAT(needs.expert_formats, testing::ElementsAre(Q4_K, Q8_0));
  EXPECT_TRUE(needs.recurrent);
  EXPECT_FALSE(needs.hyper || needs.compressed);
}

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
                                            "hyper-connections: decode", "compressed attention: prompt"}));
}

TRIVET_ON_EVERY_DEVICE(FamilyCases);

}  // namespace
}  // namespace trivet::test
