// DeltaRuleOp.
#include <gmock/gmock.h>

#include <limits>

#include "ops/recurrent_test_base.h"
#include "self_check/checks/recurrent.h"

namespace trivet::test {
namespace {

struct DeltaCase {
  enum class Gates : uint8_t { Given, Rates, LogRates };
  enum class State : uint8_t { InPlace, Apart, OnlyFinal, None };

  TensorType type = TensorType::F32;
  RunsCase runs;
  DeltaShape shape{2, 4, 32, 16};
  DeltaRuleOp::HeadOrder head_order = DeltaRuleOp::HeadOrder::Grouped;
  Gates gates = Gates::Rates;
  State state = State::InPlace;
  TensorType state_type = TensorType::F32;
  bool keys_contiguous = true;
  bool normalize = true;
  bool norm = false;
  bool chunks = true;
  bool far = false;         ///< see `only_the_second`
  int gap = 0;              ///< unused values after each token's q, k and v
  float magnitude = 1;      ///< of the values and the state
  float key_offset = 0;     ///< added to all queries and keys, which makes them alike
  float log_gamma = -0.1F;  ///< the least, if gates are given
  StateUpdate update = StateUpdate::Delta;
};

class RecurrentDelta : public RecurrentTest {
 protected:
  /// As in a model, q, k and v are columns of one array, and the two gates of another.
  struct Arrays {
    MirroredArray& qkv;
    MirroredArray& gates;
    MirroredArray& rates;
    MirroredArray& bias;
    MirroredArray& z;
    MirroredArray& weight;
    MirroredArray& initial;
    MirroredArray& final;
    MirroredArray& out;
  };

  static int key_columns(const DeltaCase& c) { return c.shape.key_heads * c.shape.key_size; }
  static int value_columns(const DeltaCase& c) { return c.shape.value_heads * c.shape.value_size; }
  static int pitch(const DeltaCase& c) { return 2 * key_columns(c) + value_columns(c) + c.gap; }
  static int slot_stride(const DeltaCase& c) { return value_columns(c) * c.shape.key_size + 8; }

  std::vector<float> draw_qkv(const DeltaCase& c) {
    std::vector<float> values = random_.normals(static_cast<size_t>(c.runs.tokens()) * pitch(c));
    const float key_scale = c.normalize ? 3 : 0.8F / std::sqrt(static_cast<float>(c.shape.key_size));
    for (int i = 0; i < std::ssize(values); ++i) {
      const bool is_value = i % pitch(c) >= 2 * key_columns(c);
      values[i] = is_value ? values[i] * c.magnitude : (values[i] + c.key_offset) * key_scale;
    }
    return values;
  }

  std::vector<float> draw_gates(const DeltaCase& c) {
    std::vector<float> values = random_.normals(size_t{2} * c.runs.tokens() * c.shape.value_heads, 3);
    if (c.gates != DeltaCase::Gates::Given) return values;
    for (size_t i = 0; i < values.size(); ++i)
      values[i] = random_.uniform(0.01F, 1) * (i % 2 == 0 ? c.log_gamma : 1);
    return values;
  }

  /// From heads that remember for hundreds of tokens to those that forget at once.
  static std::vector<float> rates_of(const DeltaCase& c) {
    std::vector<float> rates(c.gates == DeltaCase::Gates::Given ? 0 : c.shape.value_heads);
    for (size_t i = 0; i < rates.size(); ++i) {
      const float log = static_cast<float>(i % 4) * 2.5F - 6;
      rates[i] = c.gates == DeltaCase::Gates::LogRates ? log : -std::exp(log);
    }
    return rates;
  }

  Arrays draw(const DeltaCase& c) {
    using enum DeltaCase::State;
    const int64_t outputs = int64_t{c.runs.tokens()} * value_columns(c);
    const int64_t states = int64_t{c.runs.slot_count} * slot_stride(c);
    MirroredArray& initial =
        random_twin(c.state_type, c.state == InPlace || c.state == Apart ? states : 0, c.magnitude / 8);
    return {mirror(c.type, draw_qkv(c)),
            mirror(c.type, draw_gates(c)),
            mirror(TensorType::F32, rates_of(c)),
            random_twin(c.type, c.shape.value_heads),
            random_twin(c.type, c.norm ? outputs : 0),
            mirror(c.type, random_.gains(c.shape.value_size)),
            initial,
            c.state == InPlace ? initial : random_twin(c.state_type, c.state == None ? 0 : states),
            random_twin(c.type, outputs)};
  }

  DeltaRuleOp describe(Side side, const DeltaCase& c, const Arrays& arrays) {
    const DeltaShape& shape = c.shape;
    const auto rows = [&](MirroredArray& array, int first, int64_t columns, int item) {
      return TokenRows<const void>{array.on(side, first), columns, item, columns * c.runs.lengths[0]};
    };
    const TokenRows<const void> out = rows(arrays.out, 0, value_columns(c), shape.value_size);
    const int gate_columns = 2 * shape.value_heads;
    return {
        .type = c.type,
        .runs = runs(side, c.runs),
        .shape = shape,
        .head_order = c.head_order,
        .q = rows(arrays.qkv, 0, pitch(c), shape.key_size),
        .k = rows(arrays.qkv, key_columns(c), pitch(c), shape.key_size),
        .v = rows(arrays.qkv, 2 * key_columns(c), pitch(c), shape.value_size),
        .normalize = c.normalize,
        .scale = 0.3F,
        .gates = {rows(arrays.gates, 0, gate_columns, 2),
                  c.type,
                  rows(arrays.gates, 1, gate_columns, 2),
                  c.type,
                  {arrays.rates.on(side)},
                  c.gates == DeltaCase::Gates::LogRates,
                  {arrays.bias.on(side), c.type}},
        .state = {arrays.initial.on(side), arrays.final.on(side), c.state_type, slot_stride(c),
                  int64_t{shape.key_size} * shape.value_size, c.keys_contiguous ? shape.key_size : 1,
                  c.keys_contiguous ? 1 : shape.value_size},
        .norm = {rows(arrays.z, 0, value_columns(c), shape.value_size),
                 {arrays.weight.on(side), c.type},
                 1e-6F},
        .out = {arrays.out.on(side), out.token_stride, out.item_stride, out.sequence_stride},
        .scratch = scratch(c.chunks ? delta_scratch_bytes(shape, c.runs.tokens(), c.runs.sequences()) : 0),
        .update = c.update};
  }

  void check(const DeltaCase& c) {
    SCOPED_TRACE(testing::Message() << type_info(c.type).name << " with a state of "
                                    << type_info(c.state_type).name << ", " << c.runs.tokens()
                                    << " tokens, heads of " << c.shape.key_size << " x " << c.shape.value_size
                                    << (c.chunks ? "" : ", no chunks"));
    const Arrays arrays = draw(c);
    auto out = arrays.out.unchanged();
    auto state = arrays.final.unchanged();
    reference::delta_rule(describe(Side::Host, c, arrays), out, state);
    DeltaRuleOp op = describe(Side::Device, c, arrays);
    if (c.far) {
      for (auto* rows : {&op.q, &op.k, &op.v}) move_far(rows->data, c.type, rows->sequence_stride);
      move_far(op.state.final, c.state_type, op.state.slot_stride);
      op.state.initial = op.state.final;
    }
    ops().delta_rule(op);
    EXPECT_TRUE(matches(arrays.out.download(), out, value_columns(c)));
    EXPECT_TRUE(matches(arrays.final.download(), state, slot_stride(c)));
  }

  /// As a prompt in chunks, as one without, and as a step of decode.
  void check_all_forms(DeltaCase c) {
    c.runs = {
        .lengths = {1, 64, 0, 131, 9}, .slots = {3, 0, 1, 4, 2}, .resumes = {1, 0, 1, 1, 1}, .slot_count = 5};
    check(c);
    c.chunks = false;
    check(c);
    c.runs = {.lengths = {1, 1}, .slots = {2, 0}, .slot_count = 3};
    check(c);
  }
};

TEST_P(RecurrentDelta, TakesEveryType) {
  for (const TensorType type : kValueTypes) {
    check_all_forms({.type = type, .gates = DeltaCase::Gates::LogRates});
    check_all_forms({.type = type, .state_type = type, .norm = true});
  }
}

TEST_P(RecurrentDelta, TakesTheEnginesCall) {
  check_all_forms({.shape = {2, 4, 128, 128}, .head_order = DeltaRuleOp::HeadOrder::Tiled, .norm = true});
}

TEST_P(RecurrentDelta, TakesOtherHeadSizesWithEitherAxisContiguous) {
  for (const DeltaShape& shape : {DeltaShape{1, 3, 4, 4}, {2, 2, 100, 68}, {1, 1, 256, 132}}) {
    for (const bool keys_contiguous : {true, false})
      check_all_forms({.shape = shape, .keys_contiguous = keys_contiguous, .norm = keys_contiguous});
  }
}

TEST_P(RecurrentDelta, TakesGivenGatesAndKeysAsTheyAre) {
  check_all_forms({.gates = DeltaCase::Gates::Given, .normalize = false});
  check_all_forms({.gates = DeltaCase::Gates::Given, .log_gamma = -std::numeric_limits<float>::infinity()});
}

TEST_P(RecurrentDelta, TakesASeparateStateOrNone) {
  using enum DeltaCase::State;
  for (const DeltaCase::State state : {Apart, OnlyFinal, None}) check_all_forms({.state = state});
}

TEST_P(RecurrentDelta, TakesEqualSequencesAndUnalignedRows) {
  for (const int gap : {0, 1})
    check({.type = TensorType::F16,
           .runs = {.lengths = {70, 70, 70}, .ragged = false},
           .norm = true,
           .gap = gap});
  check({.runs = {.lengths = {11, 11}, .ragged = false}, .norm = true});
}

TEST_P(RecurrentDelta, KeepsItsPrecisionOutsideTheRangeOfF16) {
  for (const float magnitude : {1e-9F, 1e9F}) check_all_forms({.magnitude = magnitude});
}

TEST_P(RecurrentDelta, KeepsItsPrecisionOverALongRunOfSimilarKeys) {
  for (const float key_offset : {0.0F, 3.0F}) {
    check({.runs = {.lengths = {1000}, .slot_count = 1},
           .shape = {1, 1, 64, 16},
           .gates = DeltaCase::Gates::Given,
           .key_offset = key_offset,
           .log_gamma = -0.002F});
  }
}

TEST_P(RecurrentDelta, PaddingGivesZerosAndTouchesNoState) {
  const std::vector<int32_t> slots{2, 5, -1, 8, std::numeric_limits<int32_t>::max(), 0};
  for (const bool norm : {false, true}) {
    check({.runs = {.lengths = {1, 1, 1, 1, 1, 1}, .slots = slots, .pad_slot = 5}, .norm = norm});
    check({.runs = {.lengths = {20, 3, 70, 1, 2, 5}, .slots = slots, .pad_slot = 5}, .norm = norm});
  }
}

TEST_P(RecurrentDelta, TakesOffsetsBeyond32Bits) {
  for (const int tokens : {1, 70}) check({.runs = only_the_second(tokens), .far = true});
}

TEST_P(RecurrentDelta, NormalizesMoreHeadsThanAWorkGroupTakes) {
  for (const TensorType type : kValueTypes) {
    for (const int size : {4, 128, 256})
      check({.type = type, .runs = {.lengths = {3}}, .shape = {1, 9, 4, size}, .norm = true});
  }
}

TEST_P(RecurrentDelta, NamesWhatIsNotAllowed) {
  const auto expect_error = [&](const DeltaRuleOp& op, const char* text) {
    EXPECT_THAT([&] { ops().delta_rule(op); }, testing::ThrowsMessage<Error>(testing::HasSubstr(text)));
  };
  expect_error({.shape = {2, 3, 16, 16}}, "3 value heads are not a multiple of its 2 key heads");
  expect_error({.shape = {1, 1, 260, 16}}, "up to 256, not 260");
  expect_error({.shape = {1, 1, 16, 16}, .state = {.final = scratch(16), .value_stride = 17}},
               "(0, 0, 17, 1)");
}

TEST_P(RecurrentDelta, Mamba2) {
  const RunsCase prompts{.lengths = {70, 0, 3, 17, 1}, .slots = {4, 0, -1, 2, 7}, .resumes = {1, 1, 1, 0, 1}};
  for (const RunsCase& runs : {prompts, RunsCase{.lengths = {1, 1, 1}, .slots = {3, -1, 0}}}) {
    for (const DeltaShape shape : {DeltaShape{2, 8, 128, 64}, DeltaShape{1, 4, 20, 12}}) {
      for (const bool chunks : {true, false})
        check({.runs = runs,
               .shape = shape,
               .normalize = false,
               .chunks = chunks,
               .update = StateUpdate::Mamba2});
    }
  }
}

TEST_P(RecurrentDelta, Mamba2WithLongKeysAndValuesBeyondF16) {
  for (const float magnitude : {1e-6F, 1e6F}) {
    check({.runs = {.lengths = {130}},
           .normalize = false,
           .magnitude = magnitude,
           .key_offset = 50,
           .update = StateUpdate::Mamba2});
  }
}

TEST_P(RecurrentDelta, MambaNorm) {
  for (const MambaNormCase& test : {MambaNormCase{1, 8, 8, 64}, {3, 1, 48, 64}, {19, 3, 1, 12}, {0, 1, 1, 4}})
    EXPECT_NO_THROW(check_mamba_norm(device(), stream(), test));
}

TRIVET_ON_EVERY_DEVICE(RecurrentDelta);

}  // namespace
}  // namespace trivet::test
