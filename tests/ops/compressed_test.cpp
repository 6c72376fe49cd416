// The ops of compressed attention.

#include <cmath>

#include "self_check/checks/compressed/checks.h"
#include "support/compare.h"
#include "support/devices.h"

namespace trivet::test {
namespace {

class Compressed : public DeviceTest {
 protected:
  BySequence<float> compress(const CompressorCase& shape, const RunSchedule& schedule) {
    return check_compressor(device(), stream(), shape, schedule);
  }
  std::vector<int32_t> choose(const IndexerCase& shape, const RunSchedule& schedule) {
    return check_indexer(device(), stream(), shape, schedule);
  }
  void attend(const CompressedAttentionCase& shape, const RunSchedule& schedule) {
    EXPECT_NO_THROW(check_compressed_attention(device(), stream(), shape, schedule));
  }
  bool project(const GroupedProjectCase& shape) { return check_grouped_project(device(), stream(), shape); }
};

TEST_P(Compressed, AFewHeadsWithoutWeightsChooseBlocks) {
  IndexerCase shape{
      .heads = 4, .size = 128, .rotated = 64, .count = 5, .score_rows = 7, .weighs_heads = false};
  EXPECT_NO_THROW(choose(shape, {{50, 3}, {1, 0}, {9, 30}}));
  // More blocks than a work-group scores at once.
  shape.size = 64;
  shape.skipped_steps = 1;
  EXPECT_NO_THROW(choose(shape, {{4500}, {1}}));
}

TEST_P(Compressed, OverlappingBlocksInRaggedSteps) {
  const RunSchedule schedule{{1, 1, 0}, {2, 7, 37}, {1, 0, 1},  {4, 9, 2},
                             {0, 1, 1}, {1, 1, 1},  {26, 0, 3}, {1, 1, 0}};
  EXPECT_NO_THROW(compress({.size = 512, .ratio = 4, .series = 2, .rotated = 64}, schedule));
  EXPECT_NO_THROW(compress({.size = 48, .ratio = 4, .series = 2, .rotated = 6}, schedule));
}

TEST_P(Compressed, BlocksLongerThanAPage) {
  const RunSchedule schedule{{126, 300, 5}, {1, 1, 0}, {1, 0, 1}, {1, 1, 1}, {200, 82, 3}};
  EXPECT_NO_THROW(compress({.size = 80, .ratio = 128, .rotated = 80}, schedule));
}

TEST_P(Compressed, ABlocksScoresMayLieFarApart) {
  EXPECT_NO_THROW(compress({.size = 32, .ratio = 4, .series = 2, .rotated = 8, .score_deviation = 100},
                           {{9}, {1}, {14}}));
}

TEST_P(Compressed, StepsDoNotChangeABlocksBits) {
  const CompressorCase shape{.size = 64, .ratio = 4, .series = 2, .rotated = 16};
  const std::vector<float> at_once = compress(shape, {{21}})[0];
  EXPECT_TRUE(same_bits(compress(shape, RunSchedule(21, {1}))[0], at_once));
  EXPECT_TRUE(same_bits(compress(shape, {{3}, {11}, {7}})[0], at_once));
}

TEST_P(Compressed, IndexerTakesRaggedStepsInSeveralRounds) {
  const RunSchedule schedule{{2, 17, 40}, {1, 0, 1}, {1, 1, 1}, {30, 0, 5}};
  EXPECT_NO_THROW(choose({.heads = 5, .size = 48, .rotated = 6, .count = 3, .score_rows = 7}, schedule));
}

TEST_P(Compressed, IndexerWithTheLargestHeads) {
  EXPECT_NO_THROW(
      choose({.heads = 64, .size = 128, .rotated = 64, .count = 8, .score_rows = 4, .skipped_steps = 1},
             {{90}, {2}}));
}

TEST_P(Compressed, IndexerWithMoreBlocksThanThreads) {
  const RunSchedule schedule{{5001, 2047}, {1, 1}, {2, 4}};
  EXPECT_NO_THROW(choose(
      {.heads = 9, .size = 16, .rotated = 4, .count = 512, .score_rows = 3, .skipped_steps = 1}, schedule));
}

TEST_P(Compressed, TheEarlierOfEqualBlocksWin) {
  const RunSchedule schedule{{1200}, {1}};
  IndexerCase shape{.heads = 24, .size = 16, .rotated = 4, .count = 7, .key_period = 3, .skipped_steps = 1};
  const std::vector<int32_t> chosen = choose(shape, schedule);
  for (int i = 0; i < shape.count; ++i) EXPECT_EQ(chosen[i], chosen[0] % 3 + 3 * i);
  shape.weight_deviation = 0;
  EXPECT_EQ(choose(shape, schedule), (std::vector<int32_t>{0, 1, 2, 3, 4, 5, 6}));
}

TEST_P(Compressed, ScoresThatAreNotNumbersStillGiveBlocks) {
  EXPECT_NO_THROW(choose(
      {.heads = 2, .size = 16, .rotated = 4, .count = 3, .score_rows = 40, .weight_deviation = NAN}, {{40}}));
}

TEST_P(Compressed, AttendsToTheWindowAloneInRaggedSteps) {
  attend({.heads = 6, .groups = 3, .size = 48, .rotated = 6, .window = 5},
         {{1, 0, 1}, {3, 12, 2}, {1, 1, 0}, {5, 0, 6}, {0, 1, 1}, {1, 1, 1}, {2, 4, 0}});
}

TEST_P(Compressed, AttendsWithTheLargestHeads) {
  attend({.heads = 10, .groups = 2, .size = 512, .rotated = 64, .window = 4, .ratio = 4, .chosen = 2},
         {{11, 2}, {1, 1}, {1, 0}});
}

TEST_P(Compressed, AttendsToAllBlocksOfALongRatio) {
  attend({.heads = 2, .size = 16, .rotated = 16, .window = 128, .ratio = 128},
         {{126, 9}, {1, 1}, {1, 0}, {1, 1}, {140, 0}, {1, 1}});
}

TEST_P(Compressed, AttendsToChosenBlocksOverSeveralTiles) {
  attend({.heads = 3, .groups = 3, .size = 32, .rotated = 8, .window = 70, .ratio = 2, .chosen = 90},
         {{150, 3}, {90, 10}, {1, 1}, {0, 1}, {3, 2}});
}

TEST_P(Compressed, SinksMayDwarfOrVanish) {
  attend({.heads = 8, .size = 16, .rotated = 4, .window = 80, .sink_deviation = 12}, {{75}, {1}});
}

TEST_P(Compressed, GpusDecodeAllOutputGroupsAtOnce) {
  const bool is_gpu = GetParam() != "CPU";
  EXPECT_EQ(project({.groups = 8, .rows = 70, .columns = 4096}), is_gpu);
  EXPECT_EQ(project({.groups = 16, .rows = 5, .columns = 96, .tokens = 3}), is_gpu);
  EXPECT_FALSE(project({.type = TensorType::F16, .groups = 2, .rows = 5, .columns = 96}));
  EXPECT_FALSE(project({.groups = 2, .rows = 5, .columns = 96, .tokens = 9}));
}

TRIVET_ON_EVERY_DEVICE(Compressed);

}  // namespace
}  // namespace trivet::test
