#include "self_check/checks/recurrent.h"

#include "ops/reference/recurrent.h"
#include "self_check/harness/mirrored_array.h"
#include "self_check/harness/wrong_result.h"

namespace trivet {
namespace {

Runs one_run(int tokens) { return {.sequences = 1, .tokens = tokens, .longest = tokens, .slot_count = 1}; }

void check_state_update(Device& device, Stream& stream, int tokens, StateUpdate update) {
  constexpr int kSize = 128;
  constexpr int kHeads = 2;
  constexpr int kValues = kHeads * kSize;
  constexpr DeltaShape kShape{.key_heads = 1, .value_heads = kHeads, .key_size = kSize, .value_size = kSize};
  OpHarness harness(device, stream);
  Random random;
  MirroredArray q(harness, random.normals(tokens * kSize));
  MirroredArray k(harness, random.normals(tokens * kSize));
  MirroredArray v(harness, random.normals(tokens * kValues));
  MirroredArray decay(harness, random.normals(tokens * kHeads));
  MirroredArray strength(harness, random.normals(tokens * kHeads));
  MirroredArray gate(harness, random.normals(tokens * kValues));
  MirroredArray rates(harness, {-0.02F, -0.5F});
  MirroredArray bias(harness, random.normals(kHeads));
  MirroredArray norm(harness, random.gains(kSize));
  MirroredArray state(harness, random.normals(kValues * kSize));
  MirroredArray out(harness, unwritten(tokens * kValues));
  void* scratch = harness.scratch(delta_scratch_bytes(kShape, tokens, 1));
  const auto op = [&](Side side) {
    return DeltaRuleOp{
        .runs = one_run(tokens),
        .shape = kShape,
        .q = {q.on(side), kSize, kSize},
        .k = {k.on(side), kSize, kSize},
        .v = {v.on(side), kValues, kSize},
        .normalize = update == StateUpdate::Delta,
        .gates = {.decay = {decay.on(side), kHeads},
                  .strength = {strength.on(side), kHeads},
                  .rates = {rates.on(side)},
                  .bias = {bias.on(side)}},
        .state = {.initial = state.on(side),
                  .final = state.on(side),
                  .head_stride = int64_t{kSize} * kSize,
                  .value_stride = kSize},
        .norm = {.gate = {gate.on(side), kValues, kSize}, .weight = {norm.on(side)}, .epsilon = 1e-6F},
        .out = {out.on(side), kValues, kSize},
        .scratch = scratch,
        .update = update};
  };
  harness.ops().recurrent().delta_rule(op(Side::Device));
  auto expected = out.unchanged();
  auto expected_state = state.unchanged();
  reference::delta_rule(op(Side::Host), expected, expected_state);
  require_match(out.download(), expected, kValues, "the output");
  require_match(state.download(), expected_state, kSize, "the state");
}

}  // namespace

void check_convolution(Device& device, Stream& stream, int tokens) {
  constexpr int kChannels = 320;
  constexpr int kCells = Conv::kMaxWidth - 1;
  OpHarness harness(device, stream);
  Random random;
  MirroredArray x(harness, random.normals(tokens * kChannels));
  MirroredArray taps(harness, random.normals(kChannels * Conv::kMaxWidth));
  MirroredArray state(harness, random.normals(kCells * kChannels));
  MirroredArray out(harness, unwritten(tokens * kChannels));
  const auto conv = [&](Side side) {
    return Conv{.runs = one_run(tokens),
                .channels = kChannels,
                .width = Conv::kMaxWidth,
                .x = {x.on(side), kChannels},
                .out = {out.on(side), kChannels},
                .weight = taps.on(side),
                .weight_channel_stride = Conv::kMaxWidth,
                .silu = true,
                .state = {.data = state.on(side), .channel_stride = 1, .cell_stride = kChannels}};
  };
  if (tokens == 1) {
    harness.ops().recurrent().conv_update({conv(Side::Device), kCells});
  } else {
    harness.ops().recurrent().conv(
        {conv(Side::Device), harness.scratch(conv_scratch_bytes(TensorType::F32, tokens, 1, kChannels))});
  }
  auto expected = out.unchanged();
  auto expected_state = state.unchanged();
  reference::conv({conv(Side::Host)}, expected, expected_state);
  require_match(out.download(), expected, kChannels, "the output");
  require_match(state.download(), expected_state, kChannels, "the state");
}

void check_delta_rule(Device& device, Stream& stream, int tokens) {
  check_state_update(device, stream, tokens, StateUpdate::Delta);
}

void check_mamba(Device& device, Stream& stream, int tokens) {
  check_state_update(device, stream, tokens, StateUpdate::Mamba2);
  check_mamba_norm(device, stream, {.tokens = tokens});
}

void check_mamba_norm(Device& device, Stream& stream, const MambaNormCase& test) {
  const int group_size = test.heads * test.head_size;
  const int channels = test.groups * group_size;
  const int x_stride = channels + 3;
  const size_t tokens = test.tokens;
  OpHarness harness(device, stream);
  Random random;
  MirroredArray y(harness, random.normals(tokens * channels));
  MirroredArray gate(harness, random.normals(tokens * channels, 2));
  MirroredArray x(harness, random.normals(tokens * x_stride));
  MirroredArray skips(harness, random.normals(channels / test.head_size));
  MirroredArray weight(harness, random.gains(channels));
  const auto op = [&](Side side) {
    return MambaNormOp{.tokens = test.tokens,
                       .groups = test.groups,
                       .group_size = group_size,
                       .head_size = test.head_size,
                       .y = y.on<float>(side),
                       .gate = gate.on<float>(side),
                       .x = x.on<float>(side),
                       .x_stride = x_stride,
                       .skips = skips.on<float>(side),
                       .weight = weight.on<float>(side),
                       .epsilon = 1e-2F};
  };

  harness.ops().recurrent().mamba_norm(op(Side::Device));
  const std::vector<reference::Estimate> expected = reference::mamba_norm(op(Side::Host));
  require_match(y.download(), expected, channels, "the norm's output");
}

}  // namespace trivet
