#include "self_check/rigs/recurrent_rigs.h"

#include "ops/reference/recurrent.h"
#include "self_check/rigs/twin.h"
#include "self_check/rigs/wrong_result.h"

namespace trivet {
namespace {

Runs one_run(int tokens) { return {.sequences = 1, .tokens = tokens, .longest = tokens, .slot_count = 1}; }

}  // namespace

void check_convolution(Device& device, Stream& stream, int tokens) {
  constexpr int kChannels = 320;
  constexpr int kCells = Conv::kMaxWidth - 1;
  Workbench bench(device, stream);
  Random random;
  Twin x(bench, random.normals(tokens * kChannels));
  Twin taps(bench, random.normals(kChannels * Conv::kMaxWidth));
  Twin state(bench, random.normals(kCells * kChannels));
  Twin out(bench, unwritten(tokens * kChannels));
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
    bench.ops().recurrent().conv_update({conv(Side::Device), kCells});
  } else {
    bench.ops().recurrent().conv(
        {conv(Side::Device), bench.scratch(conv_scratch_bytes(TensorType::F32, tokens, 1, kChannels))});
  }
  auto expected = out.unchanged();
  auto expected_state = state.unchanged();
  reference::conv({conv(Side::Host)}, expected, expected_state);
  require_match(out.download(), expected, kChannels, "the output");
  require_match(state.download(), expected_state, kChannels, "the state");
}

void check_delta_rule(Device& device, Stream& stream, int tokens) {
  constexpr int kSize = 128;
  constexpr int kHeads = 2;
  constexpr int kValues = kHeads * kSize;
  constexpr DeltaShape kShape{.key_heads = 1, .value_heads = kHeads, .key_size = kSize, .value_size = kSize};
  Workbench bench(device, stream);
  Random random;
  Twin q(bench, random.normals(tokens * kSize));
  Twin k(bench, random.normals(tokens * kSize));
  Twin v(bench, random.normals(tokens * kValues));
  Twin decay(bench, random.normals(tokens * kHeads));
  Twin strength(bench, random.normals(tokens * kHeads));
  Twin gate(bench, random.normals(tokens * kValues));
  Twin rates(bench, {-0.02F, -0.5F});
  Twin bias(bench, random.normals(kHeads));
  Twin norm(bench, random.gains(kSize));
  Twin state(bench, random.normals(kValues * kSize));
  Twin out(bench, unwritten(tokens * kValues));
  void* scratch = bench.scratch(delta_scratch_bytes(kShape, tokens, 1));
  const auto op = [&](Side side) {
    return DeltaRuleOp{
        .runs = one_run(tokens),
        .shape = kShape,
        .q = {q.on(side), kSize, kSize},
        .k = {k.on(side), kSize, kSize},
        .v = {v.on(side), kValues, kSize},
        .normalize = true,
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
        .scratch = scratch};
  };
  bench.ops().recurrent().delta_rule(op(Side::Device));
  auto expected = out.unchanged();
  auto expected_state = state.unchanged();
  reference::delta_rule(op(Side::Host), expected, expected_state);
  require_match(out.download(), expected, kValues, "the output");
  require_match(state.download(), expected_state, kSize, "the state");
}

}  // namespace trivet
