// RouteOp and MixExpertsOp. src/ops/reference derives the tolerances.

#include <algorithm>
#include <cmath>

#include "self_check/checks/experts.h"
#include "self_check/harness/op_harness.h"
#include "support/activations.h"
#include "support/devices.h"

namespace trivet::test {
namespace {

/// Decode with one token and with several, and a prompt with a ragged edge.
constexpr std::array kExpertTokenCounts{1, 3, 21};
constexpr Routing kSoftplusRouting{.score = Routing::Score::SqrtSoftplus, .scale = 1.5F};

void spoil_second_token(int token, std::span<float> x) {
  if (token == 1) x[5] = NAN;
}

class Route : public DeviceTest {
 protected:
  void check(RouteCase test) {
    for (const int tokens : kExpertTokenCounts) {
      test.tokens = tokens;
      ASSERT_NO_THROW(check_route(device(), stream(), test, random_));
    }
  }

  Random random_;
};

TEST_P(Route, Softmax) {
  check({.norm = true, .shared_gate = true});
  check({.routing = {.normalizes = false}});
  check({.norm = true, .bias = true, .deviation = 8});
  check({.routing = {.normalizes = false}, .choice_bias = true});
}

TEST_P(Route, SqrtSoftplus) {
  check({.routing = kSoftplusRouting, .choice_bias = true});
  check({.experts = 8, .chosen = 8, .routing = kSoftplusRouting, .deviation = 10});
}

TEST_P(Route, Sigmoid) {
  check({.routing = {.score = Routing::Score::Sigmoid, .scale = 2.5F}, .norm = true, .choice_bias = true});
  check({.routing = {.score = Routing::Score::Sigmoid, .normalizes = false}, .deviation = 10});
}

TEST_P(Route, ANormOfItsOwnAndAScaleForEachExpert) {
  check({.norm = true, .router_norm = true, .expert_scales = true});
  check({.norm = true, .bias = true, .shared_gate = true, .router_norm = true});
}

TEST_P(Route, TableNamesTheExperts) { check({.routing = kSoftplusRouting, .table = true}); }

TEST_P(Route, Sizes) {
  check({.width = 1, .experts = 1, .chosen = 1});
  check({.width = 7, .experts = 33, .chosen = 16, .shared_gate = true});
  check({.width = 64, .experts = kMaxExperts, .chosen = kMaxChosenExperts, .shared_gate = true});
  check({.width = 2880, .experts = 32, .norm = true, .bias = true});
}

TEST_P(Route, TiesGoToTheLowerId) {
  check({.experts = 70, .edit = [](int, std::span<float> x) { std::ranges::fill(x, 0); }});
}

TEST_P(Route, NanGivesValidIdsAndSpoilsOnlyItsToken) {
  check({.norm = true, .shared_gate = true, .edit = spoil_second_token});
  check({.routing = kSoftplusRouting, .choice_bias = true, .edit = spoil_second_token});
}

TEST_P(Route, TableEntryThatNamesNoExpertGivesNan) {
  OpHarness harness(device(), stream());
  const auto choices = harness.output(std::vector<ExpertChoice>(3));
  const float* ones = harness.input(std::vector<float>(3, 1)).data();
  harness.ops().experts().route(
      {.x = ones,
       .tokens = 1,
       .width = 1,
       .experts = 3,
       .chosen = 3,
       .router = ones,
       .table = harness.input(std::vector<float>{3, -1, 2}).data(),
       .vocabulary = 1,
       .token_ids = harness.input(std::vector<int32_t>{-1}).data(),
       .normalized = harness.output(std::vector<float>(1)).data(),
       .choices = choices.data(),
       .scratch = harness.output(std::vector<std::byte>(expert_scratch_bytes({1, 1, 1, 3, 3}))).data()});
  for (const auto [expert, weight] : harness.download(choices)) {
    EXPECT_TRUE(expert >= 0 && expert < 3) << expert;
    EXPECT_TRUE(std::isnan(weight)) << weight;
  }
}

class MixExperts : public DeviceTest {
 protected:
  void check_once(const MixCase& test) { ASSERT_NO_THROW(check_mix(device(), stream(), test, random_)); }

  void check(MixCase test) {
    for (const int tokens : kExpertTokenCounts) {
      test.tokens = tokens;
      check_once(test);
    }
  }

  Random random_;
};

TEST_P(MixExperts, EveryFormat) {
  for (const TypeInfo& format : kTensorTypes) {
    for (const int tokens : {2, 9})
      check_once({.tokens = tokens, .experts = 3, .routed = {.gate = format.type}});
  }
}

TEST_P(MixExperts, MixedFormats) {
  using enum TensorType;
  check({.routed = {256, Q4_K, Q4_K, Q6_K}, .shared = BankShape{256, Q4_K, Q4_K, Q6_K}});
  check({.routed = {256, Q4_K, Q6_K, F32}, .shared = BankShape{256, Q4_K, Q6_K, F32}, .bias = true});
  check({.routed = {64, F32, Q8_0, Q8_0}, .shared = BankShape{64, Q8_0}});
}

TEST_P(MixExperts, SizesThatFillNoChunk) {
  check({.width = 1, .routed = {1}});
  check({.width = 75, .routed = {21}, .shared = BankShape{21}, .bias = true});
  check({.width = 40, .routed = {550}, .shared = BankShape{7}, .accumulate = true});
}

TEST_P(MixExperts, RowsLongerThanTheLoadsInFlight) {
  check({.width = 2208, .experts = 2, .routed = {32, TensorType::Q8_0}});
  check({.width = 32, .experts = 3, .chosen = 3, .routed = {2880, TensorType::Q8_0}});
}

TEST_P(MixExperts, ClampedActivations) {
  check({.width = 64,
         .routed = {64},
         .activation = {.limit = 0.7F, .sharpness = 1.702F, .up_offset = 1},
         .bias = true,
         .accumulate = true});
  check({.width = 64, .routed = {64}, .shared = BankShape{64}, .activation = {.limit = 0.5F}});
}

TEST_P(MixExperts, EveryActivation) {
  for (const auto function : kActivationFunctions)
    check({.width = 64, .routed = {40}, .shared = BankShape{40}, .activation = {function}});
}

TEST_P(MixExperts, Ungated) {
  constexpr Activation kSquaredRelu{Activation::Function::SquaredRelu};
  // Less than one chunk, an odd number of chunks, and an even one.
  for (const int hidden : {21, 70, 128}) {
    const BankShape shape{.hidden = hidden, .is_gated = false};
    check({.width = 75, .routed = shape, .shared = shape, .activation = kSquaredRelu, .bias = true});
  }
  const BankShape quantized{
      .hidden = 96, .gate = TensorType::Q5_0, .down = TensorType::Q8_0, .is_gated = false};
  check({.width = 64, .routed = quantized, .activation = kSquaredRelu, .staging_bytes = 30 << 10});
  check({.width = 64, .routed = {.hidden = 32, .is_gated = false}, .shared = BankShape{32}});
}

TEST_P(MixExperts, WeightedSharedExpert) {
  for (const int hidden : {32, 96})
    check({.width = 64,
           .routed = {32},
           .shared = BankShape{hidden},
           .weighs_shared = true,
           .accumulate = true});
}

TEST_P(MixExperts, IgnoresExpertsOutsideItsBank) {
  for (const bool accumulate : {false, true}) {
    for (const int after : {1, 3}) {
      MixCase test{.width = 64,
                   .routed = {32},
                   .absent_before = 2,
                   .absent_after = after,
                   .bias = true,
                   .accumulate = accumulate};
      check(test);
      test.shared = test.routed;
      check(test);
    }
    check({.width = 64, .routed = {32}, .absent_before = 2, .accumulate = accumulate, .choosable = 2});
  }
}

TEST_P(MixExperts, StagingBufferForNoneSomeOrAllOfTheExperts) {
  // On a GPU an expert takes 72 KiB. The last of them is never chosen.
  for (const size_t kibibytes : {40, 200, 1000}) {
    check_once({.tokens = 21,
                .width = 75,
                .experts = 7,
                .routed = {40},
                .absent_before = 2,
                .shared = BankShape{40},
                .bias = true,
                .staging_bytes = kibibytes << 10,
                .choosable = 6});
  }
}

TEST_P(MixExperts, MostExperts) {
  for (const int tokens : {16, 17}) {
    check_once({.tokens = tokens,
                .width = 32,
                .experts = kMaxExperts,
                .chosen = kMaxChosenExperts,
                .routed = {32},
                .shared = BankShape{32}});
  }
}

TEST_P(MixExperts, ExpertsWithManyTilesOfTokens) {
  for (const int experts : {2, 5, 40}) {
    check_once(
        {.tokens = 300, .width = 64, .experts = experts, .routed = {32, TensorType::Q8_0}, .choosable = 5});
  }
}

TEST_P(MixExperts, NanSpoilsOnlyItsToken) {
  for (const TensorType type : {TensorType::F32, TensorType::Q8_0})
    check({.width = 64, .routed = {32, type}, .activation = {.limit = 7}, .edit = spoil_second_token});
}

TRIVET_ON_EVERY_DEVICE(Route);
TRIVET_ON_EVERY_DEVICE(MixExperts);

}  // namespace
}  // namespace trivet::test
