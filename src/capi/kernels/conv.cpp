#include "capi/kernels/call.h"
#include "capi/kernels/runs.h"

namespace trivet::library {
namespace {

/// The strides of x or out, which is [C, T] if `ragged`, and else [B, C] or [B, C, L].
template <class Void>
TokenRows<Void> conv_rows(const Argument& x, bool ragged) {
  if (ragged) return {.data = x.data(), .token_stride = x.stride(1), .item_stride = x.stride(0)};
  return {.data = x.data(),
          .token_stride = x.rank() == 3 ? x.stride(2) : 0,
          .item_stride = x.stride(1),
          .sequence_stride = x.stride(0)};
}

/// The arguments that the convolution and its update have in common.
template <class Args>
Conv describe_conv(const Args& args, const Argument& x, const Runs& runs, const Argument& state,
                   const Argument& slots) {
  const bool ragged = runs.starts != nullptr;
  const int channels = x.size(ragged ? 0 : 1);
  const auto out = Argument::optional("out", args.out).typed_as(x).shaped_as(x);
  (out ? out : x).writable();
  state.writable();
  const auto bias = Argument::optional("bias", args.bias).typed_as(x).shaped({channels}).contiguous();
  const auto weight =
      Argument::required("weight", args.weight).typed_as(x).shaped({channels, Argument::kAny});
  const int width = weight.size(1);
  weight.require(width >= 2 && width <= Conv::kMaxWidth, "a width of 2, 3 or 4");
  state.typed_as(x).shaped({Argument::kAny, channels, Argument::kAny});
  state.require(state.size(2) >= width - 1, "at least width - 1 cells on its last axis");
  state.require(state.size(0) > 0 || runs.sequences == 0, "at least one slot");

  Conv conv{.type = x.type(),
            .runs = runs,
            .channels = channels,
            .width = width,
            .x = conv_rows<const void>(x, ragged),
            .out = conv_rows<void>(out ? out : x, ragged),
            .weight = weight.data(),
            .weight_channel_stride = weight.stride(0),
            .weight_tap_stride = weight.stride(1),
            .bias = bias.data(),
            .silu = args.silu != 0,
            .state = {state.data(), state.stride(0), state.stride(1), state.stride(2)}};
  assign_slots(conv.runs, slots, state);
  conv.runs.pad_slot = args.pad_slot_id;
  return conv;
}

ConvOp describe_prompt_conv(const trivet_causal_conv1d_args& args) {
  const auto x = Argument::required("x", args.x).floats();
  const auto starts = Argument::optional("query_start_loc", args.query_start_loc);
  x.require(x.rank() == (starts ? 2 : 3), "the axes [B, C, L], or [C, T] with query_start_loc");
  Runs runs = starts ? ragged_runs(starts, x.size(1)) : equal_runs(x, x.size(0), x.size(2));
  runs.resume = false;
  runs.resumes = resume_flags(args.has_initial_state, runs.sequences);
  return {describe_conv(args, x, runs, Argument::optional("conv_states", args.conv_states),
                        Argument::optional("cache_indices", args.cache_indices))};
}

ConvUpdateOp describe_conv_update(const trivet_causal_conv1d_update_args& args) {
  const auto x = Argument::required("x", args.x).floats();
  x.require(x.rank() == 2 || x.rank() == 3, "the axes [B, C] or [B, C, L]");
  const Runs runs = equal_runs(x, x.size(0), x.rank() == 3 ? x.size(2) : 1);
  const auto state = Argument::required("conv_state", args.conv_state);
  const auto lengths = index_vector(Argument::optional("cache_seqlens", args.cache_seqlens), runs.sequences);
  return {
      describe_conv(args, x, runs, state, Argument::optional("conv_state_indices", args.conv_state_indices)),
      state.size(2), lengths.data<int32_t>()};
}

}  // namespace
}  // namespace trivet::library

using namespace trivet;
using namespace trivet::library;

trivet_status trivet_causal_conv1d(const trivet_queue* queue, const trivet_causal_conv1d_args* args,
                                   trivet_scratch* scratch) {
  const auto describe = [&](const trivet_causal_conv1d_args& given) {
    ConvOp op = describe_prompt_conv(given);
    op.scratch = take_scratch(queue, scratch,
                              conv_scratch_bytes(op.type, op.runs.tokens, op.runs.sequences, op.channels));
    return op;
  };
  return call("causal_conv1d", queue, args, describe, &RecurrentOps::conv);
}

trivet_status trivet_causal_conv1d_update(const trivet_queue* queue,
                                          const trivet_causal_conv1d_update_args* args) {
  return call("causal_conv1d_update", queue, args, describe_conv_update, &RecurrentOps::conv_update);
}
