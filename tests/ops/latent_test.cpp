// Latent attention, and HeadProjectOp, which takes its heads into the latent and out of it.

#include <cmath>

#include "self_check/checks/attention.h"
#include "self_check/checks/head_project.h"
#include "support/devices.h"

namespace trivet::test {
namespace {

class Latent : public DeviceTest {
 protected:
  static constexpr SequenceRun kPaddingRun{SequenceRun::kPadding};

  AttentionChecker make_checker(AttentionCase test) {
    test.kv_heads = 1;
    test.is_latent = true;
    return {device(), stream(), test};
  }
};

TEST_P(Latent, AttentionWithTheHeadsOfGlm) {
  AttentionChecker checker =
      make_checker({.group = 20, .value_size = 512, .pairing = Rope::Pairing::Adjacent, .v_norm = true});
  for (const int tokens : {5, 1}) checker.check({{0, tokens}});
}

TEST_P(Latent, AttentionWithSmallHeadsInEveryCacheType) {
  for (const TensorType type : {TensorType::F16, TensorType::Q8_0, TensorType::Q4_0}) {
    AttentionChecker checker = make_checker({.group = 3,
                                             .head_size = 22,
                                             .value_size = 168,
                                             .value_type = type,
                                             .separate_rope_positions = true});
    checker.poison_pages();
    for (const int tokens : {37, 1, 2}) checker.check({{0, tokens}});
  }
}

TEST_P(Latent, AttentionInLongAndRaggedSequences) {
  for (const int window : {0, 150}) {
    AttentionChecker checker =
        make_checker({.group = 3, .value_size = 96, .window = window, .sequences = 2, .capacity = 224});
    checker.poison_pages();
    checker.extend(0, 127);
    // The first of these tokens sees nothing of the last split.
    checker.check({{0, 3}});
    checker.extend(0, 60);
    checker.check({{0, 1}});
    checker.check({{1, 1}, kPaddingRun, {0, 1}});
    checker.check({kPaddingRun});
    checker.check({{0, 5}, {1, 23}});
  }
}

TEST_P(Latent, AttentionInExactSteps) {
  AttentionChecker checker = make_checker({.value_size = 32, .sequences = 2, .is_exact = true});
  checker.check({{1, 3}, {0, 1}});
  checker.check({{0, 1}, kPaddingRun, {1, 1}});
}

TEST_P(Latent, AttentionPassesOnANan) {
  for (const auto input :
       {&AttentionInputs::q, &AttentionInputs::k, &AttentionInputs::v, &AttentionInputs::latent_q}) {
    AttentionChecker checker = make_checker({.value_size = 32});
    checker.edit = [input](AttentionInputs& inputs) { (inputs.*input).end()[-5] = NAN; };
    EXPECT_FALSE(std::isfinite(checker.step({{0, 2}}).actual.back()));
  }
}

TEST_P(Latent, HeadMatmulsInEveryFormat) {
  for (const TypeInfo& format : kTensorTypes) {
    const int columns = format.block_weights == 1 ? 45
                                                  : std::max(format.block_weights, 384) /
                                                        format.block_weights * format.block_weights;
    for (const int tokens : {2, 11})
      EXPECT_NO_THROW(check_head_project(device(), stream(), {format.type, tokens, 3, 32, columns}));
  }
}

TEST_P(Latent, HeadMatmulsAroundTiles) {
  for (const auto& [tokens, heads, rows] :
       {std::tuple{1, 20, 64}, {8, 1, 32}, {9, 20, 32}, {64, 2, 160}, {257, 3, 32}})
    EXPECT_NO_THROW(check_head_project(device(), stream(), {TensorType::Q8_0, tokens, heads, rows, 192}));
}

TRIVET_ON_EVERY_DEVICE(Latent);

}  // namespace
}  // namespace trivet::test
