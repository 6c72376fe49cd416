// AttentionOp. src/ops/reference derives the tolerances, and a checker's `check` throws if one is exceeded.

#include <algorithm>
#include <cmath>

#include "self_check/checks/attention.h"
#include "support/devices.h"

namespace trivet::test {
namespace {

using enum TensorType;

constexpr SequenceRun kPadding{SequenceRun::kPadding};

class Attention : public DeviceTest {
 protected:
  AttentionChecker make_checker(const AttentionCase& test) { return {device(), stream(), test}; }

  /// Two prompts and their replies, and then a run so short that a GPU gives it to the kernel for decode.
  static void converse(AttentionChecker& checker) {
    for (const int tokens : {37, 1, 33, 1, 3}) checker.check({{0, tokens}});
  }

  void converse(const AttentionCase& test) {
    AttentionChecker checker = make_checker(test);
    converse(checker);
  }
};

TEST_P(Attention, HeadSizes) {
  for (const int size : {2, 16, 22, 64, 80, 128, 256}) converse({.head_size = size});
}

TEST_P(Attention, WideHeads) {
  converse({.kv_heads = 1, .group = 5, .head_size = 512, .q_norm = true, .k_norm = true, .v_norm = true});
  converse({.group = 1, .head_size = 288, .key_type = Q8_0, .value_type = Q8_0, .window = 20, .rotary = 200});
  converse({.kv_heads = 1,
            .head_size = 322,
            .value_size = 270,
            .pairing = Rope::Pairing::Adjacent,
            .sinks = {2, 4},
            .gated = true,
            .bidirectional_span = 21});
}

TEST_P(Attention, WideHeadsInLongAndRaggedSequences) {
  AttentionChecker checker = make_checker({.kv_heads = 1, .head_size = 512, .sequences = 2, .capacity = 704});
  checker.poison_pages();
  checker.extend(0, 650);
  checker.check({{1, 1}, kPadding, {0, 1}});
  checker.check({{0, 1}});
  checker.check({{0, 5}, {1, 34}});
}

TEST_P(Attention, SparseBlocks) {
  converse({.kv_heads = 1,
            .group = 3,
            .head_size = 256,
            .q_norm = true,
            .k_norm = true,
            .gated = true,
            .chosen_blocks = 3});
  converse({.group = 1,
            .head_size = 160,
            .key_type = Q8_0,
            .value_type = Q8_0,
            .chosen_blocks = 1,
            .block_size = 32});
  make_checker({.kv_heads = 1, .head_size = 130, .chosen_blocks = 9, .block_size = 1}).check({{0, 12}});
}

TEST_P(Attention, SparseBlocksInLongAndRaggedSequences) {
  // With 1 block, a part of the sequence has none. With 40, a GPU splits the list.
  for (const int blocks : {1, 40}) {
    AttentionChecker checker = make_checker({.kv_heads = 1,
                                             .group = 1,
                                             .head_size = 256,
                                             .sequences = 2,
                                             .capacity = 288,
                                             .chosen_blocks = blocks});
    if (blocks == 1) checker.poison_pages();
    checker.extend(0, 270);
    checker.check({{1, 1}, kPadding, {0, 1}});
    checker.check({{0, 1}});
    checker.check({{0, 3}, {1, 9}});
  }
}

TEST_P(Attention, GroupsOfQueryHeads) {
  for (const int group : {1, 3, 4, 7, 8, 17}) {
    converse({.kv_heads = group < 7 ? 3 : 1, .group = group, .head_size = 64});
    converse({.kv_heads = group < 8 ? 2 : 1, .group = group, .head_size = 128});
  }
}

TEST_P(Attention, EightBitCaches) {
  for (const int size : {32, 64, 96, 128, 256})
    converse({.head_size = size, .key_type = Q8_0, .value_type = Q8_0});
  converse({.key_type = Q8_0});
  converse({.value_type = Q8_0});
}

TEST_P(Attention, FourBitCaches) {
  for (const int size : {32, 96, 256})
    converse({.kv_heads = 1, .head_size = size, .key_type = Q4_0, .value_type = Q4_0});
  converse({.key_type = Q4_0, .value_type = Q8_0, .rotary = 48, .q_norm = true, .shares_cache = true});
  converse({.value_size = 46, .key_type = Q4_0, .value_type = Q4_0, .window = 20, .gated = true});
  converse({.kv_heads = 1, .group = 1, .head_size = 288, .key_type = Q4_0, .value_type = Q4_0});
  converse({.head_size = 80, .value_type = Q4_0});
  make_checker({.key_type = Q4_0, .sequences = 2, .is_exact = true}).check({{1, 3}, {0, 1}});
}

TEST_P(Attention, RotaryVariants) {
  for (const auto pairing : {Rope::Pairing::Adjacent, Rope::Pairing::Halves}) {
    converse({.pairing = pairing, .magnitude = 1.2F});
    converse({.head_size = 80, .rotary = 20, .pairing = pairing, .magnitude = 1.3F});
    converse({.head_size = 128, .key_type = Q8_0, .rotary = 48, .pairing = pairing});
  }
  converse({.rotary = 0});
}

TEST_P(Attention, NormsOfQueriesAndKeys) {
  for (const int size : {22, 128, 256}) converse({.head_size = size, .q_norm = true, .k_norm = true});
  converse({.q_norm = true});
  converse({.key_type = Q8_0, .rotary = 32, .k_norm = true});
}

TEST_P(Attention, NormOfValues) {
  converse({.v_norm = true});
  converse({.head_size = 80, .value_size = 46, .value_type = Q8_0, .k_norm = true, .v_norm = true});
}

TEST_P(Attention, QueryTemperature) {
  converse({.temperature = {0.3F, 8}});
  converse({.q_norm = true, .temperature = {0.1F, 1}, .separate_rope_positions = true});
  converse({.window = 40, .temperature = {0.1F, 16384}, .first_position = 131040});
}

TEST_P(Attention, Windows) {
  for (const int window : {1, 5, 32, 33, 100, 1000}) {
    AttentionChecker checker = make_checker({.kv_heads = 1, .window = window, .capacity = 320});
    for (const int tokens : {3, 1, 150, 1, 70, 1}) checker.check({{0, tokens}});
  }
}

TEST_P(Attention, WindowsOverPagesThatAreUsedAgain) {
  AttentionChecker checker =
      make_checker({.kv_heads = 1, .window = 40, .sequences = 2, .capacity = 320, .ring_pages = 3});
  for (int round = 0; round < 8; ++round) {
    checker.check({{0, 25}, {1, 9 + round}});
    checker.check({{1, 1}, {0, 1}});
  }
}

TEST_P(Attention, InfinitiesBeforeTheWindowDoNotMatter) {
  for (const TensorType type : {F16, Q8_0}) {
    for (const int tokens : {1, 70}) {
      AttentionChecker checker =
          make_checker({.key_type = type, .value_type = type, .window = 21, .capacity = 160});
      checker.edit = [](AttentionInputs& inputs) {
        std::ranges::fill(inputs.k, INFINITY);
        std::ranges::fill(inputs.v, -INFINITY);
      };
      checker.extend(0, 45);
      checker.edit = nullptr;
      checker.extend(0, 20);
      checker.check({{0, tokens}});
    }
  }
}

TEST_P(Attention, WindowsIgnoreStaleEntriesOfThePageTable) {
  for (const TensorType type : {F16, Q8_0}) {
    // The stale entries name a page of the second sequence, which stays full of infinities.
    AttentionChecker checker = make_checker({.kv_heads = 1,
                                             .key_type = type,
                                             .value_type = type,
                                             .window = 33,
                                             .sequences = 2,
                                             .capacity = 320,
                                             .releases_pages = true});
    checker.poison_pages();
    for (const int tokens : {63, 1, 1, 31, 70, 3, 1, 22, 100}) checker.check({{0, tokens}});
  }
}

TEST_P(Attention, RopePositionsApartFromCachePositions) {
  converse({.separate_rope_positions = true});
  AttentionChecker checker =
      make_checker({.head_size = 128, .window = 20, .separate_rope_positions = true, .sequences = 2});
  checker.check({{1, 40}, {0, 5}});
  checker.check({{0, 1}, kPadding, {1, 1}});
}

TEST_P(Attention, RaggedBidirectionalSpans) {
  // With 1000, each token sees its whole run. Stale infinities lie just past each run's end.
  for (const auto& [span, window] : {std::pair{1, 0}, {21, 0}, {100, 0}, {1000, 0}, {100, 30}}) {
    AttentionChecker checker = make_checker(
        {.kv_heads = 1, .window = window, .bidirectional_span = span, .sequences = 2, .capacity = 256});
    checker.poison_pages();
    checker.check({{0, 150}, {1, 7}});
    checker.check({{1, 70}, {0, 45}});
    checker.check({{0, 1}, kPadding, {1, 1}});
  }
}

TEST_P(Attention, BidirectionalSpansInLargeHeads) {
  for (const int size : {128, 256}) converse({.head_size = size, .key_type = Q8_0, .bidirectional_span = 21});
}

// GPUs give such runs to the kernel for decode, whose splits must then cover the later positions too.
TEST_P(Attention, ShortBidirectionalRuns) {
  AttentionChecker checker =
      make_checker({.kv_heads = 1, .group = 1, .bidirectional_span = 1000, .capacity = 320});
  checker.check({{0, 5}});
  checker.extend(0, 117);
  checker.check({{0, 12}});
  checker.extend(0, 120);
  checker.check({{0, 4}});
}

TEST_P(Attention, ReadsACacheThatAnotherOpFilled) {
  converse({.q_norm = true, .shares_cache = true});
  converse({.head_size = 256, .value_type = Q8_0, .window = 20, .k_norm = true, .shares_cache = true});
}

TEST_P(Attention, ValuesSmallerThanKeys) {
  for (const auto& [size, value_size] : {std::pair{64, 2}, {80, 46}, {192, 128}}) {
    converse({.head_size = size, .value_size = value_size, .k_norm = true});
    converse({.head_size = size, .value_size = value_size, .value_type = Q8_0, .gated = true});
  }
  AttentionChecker checker = make_checker({.kv_heads = 1, .value_size = 32, .capacity = 320});
  checker.extend(0, 300);
  checker.check({kPadding, {0, 1}});
}

TEST_P(Attention, Sinks) {
  // From a sink that takes none of the softmax's weight to one that takes nearly all.
  const std::vector<float> sinks{-200, -1, 0, 3, 5, 7, 12, 30};
  converse({.kv_heads = 1, .group = 8, .sinks = sinks});
  converse({.group = 4, .head_size = 128, .key_type = Q8_0, .window = 20, .sinks = sinks});
  converse({.head_size = 256, .sinks = {2, 4, 6, 8}});
}

TEST_P(Attention, AHugeSinkLeavesNothing) {
  AttentionChecker checker = make_checker({.kv_heads = 1, .sinks = {200, 1e30F}});
  for (const int tokens : {33, 1}) {
    for (const float value : checker.step({{0, tokens}}).actual) ASSERT_LT(std::abs(value), 1e-20F);
  }
}

TEST_P(Attention, ASinkCountsOnceInALongSequence) {
  AttentionChecker checker =
      make_checker({.group = 3, .sinks = {6, 7, 8, 9, 10, 11}, .sequences = 2, .capacity = 1024});
  checker.extend(0, 1000);
  checker.check({{0, 1}});
  checker.check({{1, 1}, kPadding, {0, 1}});
  checker.check({{0, 5}, {1, 3}});
  checker.check({{0, 5}, {1, 30}});
}

TEST_P(Attention, Gates) {
  for (const int size : {22, 64, 80}) converse({.group = 3, .head_size = size, .gated = true});
  AttentionChecker checker = make_checker({.kv_heads = 1,
                                           .group = 8,
                                           .head_size = 256,
                                           .rotary = 64,
                                           .q_norm = true,
                                           .k_norm = true,
                                           .sinks = std::vector<float>(8, 4),
                                           .gated = true,
                                           .capacity = 400});
  converse(checker);
  checker.extend(0, 300);
  checker.check({kPadding, {0, 1}});
}

TEST_P(Attention, LargePositions) {
  for (const int position : {32760, 131000}) converse({.window = 40, .first_position = position});
}

TEST_P(Attention, PromptLengthsAroundTiles) {
  for (const int tokens : {2, 15, 16, 17, 32, 33, 64, 65, 129, 261}) {
    // Alone, the short ones may not reach the kernel for prompts.
    make_checker({.kv_heads = 1, .sequences = 2, .capacity = std::max(tokens, 31)})
        .check({{0, tokens}, {1, 31}});
  }
}

TEST_P(Attention, RaggedPromptsWithHistory) {
  for (const TensorType type : {F16, Q8_0}) {
    AttentionChecker checker =
        make_checker({.group = 3, .key_type = type, .value_type = type, .sequences = 4, .capacity = 160});
    checker.check({{0, 33}, {1, 5}, {2, 64}});
    checker.check({{2, 7}, {3, 2}, {0, 70}});
    checker.check({{1, 1}, {0, 1}, {3, 40}, {2, 1}});
    checker.check({{3, 2}, {1, 3}});
    checker.check({{0, 1}, {1, 1}, {2, 1}, {3, 1}});
  }
}

TEST_P(Attention, DecodeFromTheFirstPositionAcrossPages) {
  AttentionChecker checker = make_checker({.kv_heads = 1});
  for (int position = 0; position < 67; ++position) checker.check({{0, 1}});
}

TEST_P(Attention, DeepSequences) {
  for (const auto& [type, window] : {std::pair{F16, 0}, {Q8_0, 0}, {F16, 700}}) {
    AttentionChecker checker = make_checker({.kv_heads = 1,
                                             .group = 4,
                                             .head_size = 128,
                                             .key_type = type,
                                             .value_type = type,
                                             .window = window,
                                             .sequences = 2,
                                             .capacity = 3200});
    for (const int tokens : {254, 765, 2100}) {
      checker.extend(0, tokens);
      checker.check({{0, 1}});
      checker.check({{1, 1}, {0, 1}});
      checker.check({{0, 1}});
    }
    checker.check({{0, 9}, {1, 24}});
  }
}

// GPUs give these to the kernel for decode. With one head, so does a device of two units.
TEST_P(Attention, ShortRunsAfterALongHistory) {
  for (const auto& [group, window] : {std::pair{1, 0}, {1, 300}, {5, 0}}) {
    AttentionChecker checker = make_checker({.kv_heads = 1,
                                             .group = group,
                                             .window = window,
                                             .magnitude = 1.2F,
                                             .q_norm = true,
                                             .gated = true,
                                             .sequences = 2,
                                             .capacity = 640});
    checker.extend(0, 510);
    for (const int tokens : {2, 16, 32, 33}) checker.check({{0, tokens}});
    checker.check({{1, 4}, {0, 1}});
  }
}

TEST_P(Attention, ManySequences) {
  constexpr int kSequences = 35;
  AttentionChecker checker = make_checker({.kv_heads = 1, .sequences = kSequences, .capacity = 64});
  std::vector<SequenceRun> runs;
  for (int i = 0; i < kSequences; ++i) runs.push_back({i, 1 + i * 7 % 11});
  checker.check(runs);
  for (SequenceRun& run : runs) run.tokens = 1;
  checker.check(runs);
}

TEST_P(Attention, PaddingStoresNothingAndGivesZeros) {
  for (const TensorType type : {F16, Q8_0, Q4_0}) {
    AttentionChecker checker = make_checker({.key_type = type, .value_type = type, .sequences = 2});
    checker.check({{0, 40}, {1, 3}});
    checker.check({{0, 1}, kPadding, {1, 1}, kPadding});
    checker.check({kPadding});
    checker.check({kPadding, {1, 1}, {0, 1}});
  }
}

TEST_P(Attention, StaleInfinitiesPastTheEndDoNotMatter) {
  for (const auto& [type, size] : {std::pair{F16, 64}, {F16, 80}, {F16, 128}, {Q8_0, 128}, {Q4_0, 64}}) {
    AttentionChecker checker = make_checker(
        {.kv_heads = 1, .head_size = size, .key_type = type, .value_type = type, .sequences = 2});
    checker.poison_pages();
    checker.check({{1, 1}});
    converse(checker);
    checker.check({{1, 18}, {0, 15}});
  }
}

TEST_P(Attention, HugeAndTinyValues) {
  for (const TensorType type : {F16, Q8_0, Q4_0}) {
    for (const float factor : {3e4F, 1e-3F, 0.0F}) {
      AttentionChecker checker = make_checker({.key_type = type, .value_type = type});
      checker.edit = [factor](AttentionInputs& inputs) {
        for (float& value : inputs.v) value *= factor;
      };
      converse(checker);
    }
  }
}

TEST_P(Attention, HugeQueriesAndKeys) {
  // Scores reach 1e10. Each query equals its own key, so that no rounding changes which position wins.
  for (const TensorType type : {F16, Q8_0}) {
    AttentionChecker checker =
        make_checker({.group = 1, .head_size = 128, .key_type = type, .value_type = type});
    checker.edit = [](AttentionInputs& inputs) {
      for (float& value : inputs.k) value *= 3e4F;
      inputs.q = inputs.k;
    };
    converse(checker);
  }
}

TEST_P(Attention, NanReachesTheOutput) {
  for (const TensorType type : {F16, Q8_0, Q4_0}) {
    for (const auto input : {&AttentionInputs::q, &AttentionInputs::k, &AttentionInputs::v}) {
      for (const int tokens : {1, 3, 33}) {
        AttentionChecker checker = make_checker({.kv_heads = 1, .key_type = type, .value_type = type});
        checker.extend(0, 40);
        checker.edit = [input](AttentionInputs& inputs) { (inputs.*input).end()[-5] = NAN; };
        const auto [actual, expected] = checker.step({{0, tokens}});
        EXPECT_FALSE(std::isfinite(expected.end()[-5].value));
        EXPECT_FALSE(std::isfinite(actual.end()[-5])) << tokens << " tokens, " << type_info(type).name;
      }
    }
  }
}

TRIVET_ON_EVERY_DEVICE(Attention);

}  // namespace
}  // namespace trivet::test
