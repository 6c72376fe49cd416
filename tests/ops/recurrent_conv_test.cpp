// ConvOp and ConvUpdateOp.
#include <gmock/gmock.h>

#include <limits>

#include "ops/recurrent_test_base.h"

namespace trivet::test {
namespace {

struct ConvCase {
  TensorType type = TensorType::F32;
  RunsCase runs;
  int channels = 36;
  int width = 4;
  bool channel_first = false;
  int gap = 0;  ///< unused values before x, and after each of its rows
  bool in_place = true;
  bool plain = false;   ///< no bias and no SiLU
  bool planar = false;  ///< channels are contiguous in the state, and if `plain` in the weights too
  int cells = 3;        ///< 0 for no state
  std::vector<int32_t> ring_lengths;
  bool far = false;  ///< see `only_the_second`
};

class RecurrentConv : public RecurrentTest {
 protected:
  struct Arrays {
    MirroredArray& x;
    MirroredArray& out;
    MirroredArray& weight;
    MirroredArray& bias;
    MirroredArray& state;
  };

  static int row_tokens(const ConvCase& c) { return c.runs.ragged ? c.runs.tokens() : c.runs.lengths[0]; }
  static int pitch(const ConvCase& c) { return (c.channel_first ? row_tokens(c) : c.channels) + c.gap; }
  static int64_t plane(const ConvCase& c) {
    return int64_t{pitch(c)} * (c.channel_first ? c.channels : row_tokens(c));
  }
  static int slot_stride(const ConvCase& c) { return c.cells == 0 ? 0 : c.cells * c.channels + 4; }

  Arrays draw(const ConvCase& c) {
    const int64_t values = c.gap + plane(c) * (c.runs.ragged ? 1 : c.runs.sequences());
    MirroredArray& x = random_twin(c.type, values);
    return {x, c.in_place ? x : random_twin(c.type, values),
            random_twin(c.type, int64_t{c.channels} * c.width), random_twin(c.type, c.plain ? 0 : c.channels),
            random_twin(c.type, int64_t{c.runs.slot_count} * slot_stride(c))};
  }

  Conv describe(Side side, const ConvCase& c, const Arrays& arrays) {
    const int64_t token_stride = c.channel_first ? 1 : pitch(c);
    const int64_t channel_stride = c.channel_first ? pitch(c) : 1;
    Conv op{
        .type = c.type,
        .runs = runs(side, c.runs),
        .channels = c.channels,
        .width = c.width,
        .x = {arrays.x.on(side, c.gap), token_stride, channel_stride, plane(c)},
        .out = {arrays.out.on(side, c.gap), token_stride, channel_stride, plane(c)},
        .weight = arrays.weight.on(side),
        .weight_channel_stride = c.planar && c.plain ? 1 : c.width,
        .weight_tap_stride = c.planar && c.plain ? c.channels : 1,
        .bias = arrays.bias.on(side),
        .silu = !c.plain,
        .state = {arrays.state.on(side), slot_stride(c), c.planar ? 1 : c.cells, c.planar ? c.channels : 1}};
    if (c.far && side == Side::Device) {
      // An update may read the first input of padding too.
      if (c.runs.lengths[0] > 1) move_far(op.x.data, c.type, op.x.sequence_stride);
      move_far(op.out.data, c.type, op.out.sequence_stride);
      move_far(op.state.data, c.type, op.state.slot_stride);
    }
    return op;
  }

  void check(const ConvCase& c, const Arrays& arrays, bool update) {
    SCOPED_TRACE(testing::Message() << type_info(c.type).name << ", width " << c.width << ", " << c.channels
                                    << (c.channel_first ? " channels first" : " channels last") << ", gap "
                                    << c.gap << ", " << c.cells << (c.planar ? " planar cells" : " cells"));
    auto out = arrays.out.unchanged();
    auto state = arrays.state.unchanged();
    const std::span written = std::span(out).subspan(c.gap);
    if (update) {
      const auto op = [&](Side side) {
        return ConvUpdateOp{describe(side, c, arrays), c.cells, indices(side, c.ring_lengths)};
      };
      reference::conv_update(op(Side::Host), written, state);
      ops().conv_update(op(Side::Device));
    } else {
      reference::conv({describe(Side::Host, c, arrays)}, written, state);
      ops().conv({describe(Side::Device, c, arrays),
                  scratch(conv_scratch_bytes(c.type, c.runs.tokens(), c.runs.sequences(), c.channels))});
    }
    EXPECT_TRUE(matches(arrays.out.download(), out, pitch(c)));
    EXPECT_TRUE(matches(arrays.state.download(), state, slot_stride(c)));
  }

  void check_conv(const ConvCase& c) { check(c, draw(c), false); }
  void check_update(const ConvCase& c) { check(c, draw(c), true); }
};

/// Runs shorter than the history, an empty one, and some that end at or just past the edge of a tile.
const RunsCase kRaggedConvRuns{.lengths = {1, 2, 0, 33, 64, 3, 531, 1},
                               .slots = {7, 0, 3, 5, 1, 2, 6, 4},
                               .resumes = {1, 1, 1, 0, 1, 1, 1, 0}};

/// The padding slot, and slots on both sides of the state.
const std::vector<int32_t> kStraySlots{2, 5, -1, 8, std::numeric_limits<int32_t>::max(), -7, 0};

TEST_P(RecurrentConv, TakesRaggedBatchesInEveryTypeAndLayout) {
  for (const TensorType type : kValueTypes) {
    for (const bool channel_first : {false, true}) {
      check_conv({.type = type, .runs = kRaggedConvRuns, .channel_first = channel_first});
      check_conv(
          {.type = type, .runs = kRaggedConvRuns, .channel_first = channel_first, .gap = 4, .planar = true});
    }
  }
}

TEST_P(RecurrentConv, TakesEveryWidthAndALongerState) {
  for (const int width : {2, 3, 4}) {
    for (const bool channel_first : {false, true}) {
      check_conv(
          {.runs = kRaggedConvRuns, .width = width, .channel_first = channel_first, .cells = width - 1});
      check_conv({.runs = kRaggedConvRuns,
                  .width = width,
                  .channel_first = channel_first,
                  .plain = true,
                  .planar = true,
                  .cells = 5});
    }
  }
}

TEST_P(RecurrentConv, TakesUnalignedRowsAndASeparateOutput) {
  for (const bool channel_first : {false, true}) {
    for (const int gap : {0, 1}) {
      check_conv({.type = TensorType::BF16,
                  .runs = {.lengths = {70, 70, 70}, .ragged = false},
                  .channels = 8 - gap,
                  .channel_first = channel_first,
                  .gap = gap,
                  .in_place = false});
    }
  }
}

TEST_P(RecurrentConv, WorksInPlaceOnLongAndWideInputsWithoutAState) {
  for (const bool channel_first : {false, true}) {
    check_conv({.runs = {.lengths = {4099}}, .channels = 8, .channel_first = channel_first, .cells = 0});
    check_conv({.runs = {.lengths = {40, 40}, .ragged = false},
                .channels = 1028,
                .channel_first = channel_first,
                .cells = 0});
  }
}

// A GPU takes whole sequences where they are long and their channels occupy it, and otherwise cuts tiles.
TEST_P(RecurrentConv, CarriesItsStateWithAndWithoutTiles) {
  check_conv(
      {.type = TensorType::BF16, .runs = {.lengths = {1100, 2, 700}, .slots = {1, 2, 0}}, .channels = 4});
  check_conv({.runs = {.lengths = {3, 1, 7}, .slot_count = 3}, .channels = 1100});
  const int channels = device().info().kind == DeviceKind::DiscreteGpu ? 8196 : 516;
  const RunsCase few{.lengths = {383, 2}, .slots = {1, 0}, .resumes = {1, 1}, .slot_count = 2};
  for (const TensorType type : {TensorType::F32, TensorType::BF16})
    check_conv({.type = type, .runs = few, .channels = channels});
}

// An H100 has a multiprocessor for each strip of these channels, and so paces them.
TEST_P(RecurrentConv, TakesOneLongSequenceOfManyChannels) {
  const int channels = device().info().kind == DeviceKind::DiscreteGpu ? 8196 : 68;
  const RunsCase one{.lengths = {1101}, .slots = {1}, .resumes = {1}, .slot_count = 2};
  for (const TensorType type : kValueTypes) check_conv({.type = type, .runs = one, .channels = channels});
}

TEST_P(RecurrentConv, PaddingAndStraySlotsTouchNothing) {
  const RunsCase padded{.lengths = {3, 40, 2, 40, 5, 1, 4}, .slots = kStraySlots, .pad_slot = 5};
  for (const bool channel_first : {false, true}) {
    check_conv({.runs = padded, .channel_first = channel_first});
    check_conv({.runs = padded, .channel_first = channel_first, .cells = 0});
    check_update({.runs = padded, .channel_first = channel_first});
  }
}

TEST_P(RecurrentConv, TakesOffsetsBeyond32Bits) {
  for (const bool channel_first : {false, true}) {
    check_conv({.runs = only_the_second(70), .channel_first = channel_first, .far = true});
    check_update({.runs = only_the_second(1), .channel_first = channel_first, .far = true});
  }
}

TEST_P(RecurrentConv, AnInfinityReachesOnlyAsFarAsTheWidth) {
  for (const bool channel_first : {false, true}) {
    const ConvCase c{
        .runs = {.lengths = {8}}, .channels = 8, .width = 2, .channel_first = channel_first, .plain = true};
    std::vector<float> values = random_.normals(64);
    values[18] = std::numeric_limits<float>::infinity();
    MirroredArray& x = mirror(c.type, values);
    const Arrays others = draw(c);
    check(c, {x, x, others.weight, others.bias, others.state}, false);
  }
}

TEST_P(RecurrentConv, UpdatesTheUsualStateInEveryType) {
  for (const TensorType type : kValueTypes) {
    for (const bool planar : {false, true}) {
      const RunsCase decode{.lengths = {1, 1, 1}, .slots = {4, -1, 0}};
      check_update({.type = type, .runs = decode, .channels = 516, .planar = planar});
      check_update(
          {.type = type, .runs = {.lengths = {5, 5}, .ragged = false}, .in_place = false, .planar = planar});
    }
  }
}

TEST_P(RecurrentConv, UpdatesLinearStatesAndRingsOfAnyLength) {
  const RunsCase uneven{.lengths = {1, 2, 0, 9, 4}, .slots = {4, 2, 1, 0, 7}};
  for (const int width : {2, 3, 4}) {
    for (const int cells : {width - 1, 6}) {
      ConvCase c{
          .type = kValueTypes[width - 2], .runs = uneven, .channels = 131, .width = width, .cells = cells};
      check_update(c);
      c.ring_lengths = {0, 1, 5, 1000, std::numeric_limits<int32_t>::max()};
      check_update(c);
    }
  }
}

TEST_P(RecurrentConv, NamesWhatIsNotAllowed) {
  const auto fails_with = [](const char* text) {
    return testing::ThrowsMessage<Error>(testing::HasSubstr(text));
  };
  EXPECT_THAT([&] { ops().conv({{.width = 5}}); }, fails_with("width must be from 2 to 4, not 5"));
  EXPECT_THAT([&] { ops().conv({{.type = TensorType::Q8_0, .width = 4}}); }, fails_with("not Q8_0"));
  EXPECT_THAT([&] { ops().conv_update({{.width = 4}, 2}); }, fails_with("3 cells or more, not 2"));
}

TRIVET_ON_EVERY_DEVICE(RecurrentConv);

}  // namespace
}  // namespace trivet::test
