#include "capi/kernels/call.h"
#include "capi/kernels/runs.h"

namespace trivet::library {
namespace {

/// The strides of an array of the shape [B, T, heads] or [B, T, heads, size].
template <class Void = const void>
TokenRows<Void> head_rows(const Argument& x) {
  x.require(x.rank() == 3 || x.stride(3) == 1 || x.elements() == 0, "a last stride of 1");
  return {.data = x.data(),
          .token_stride = x.stride(1),
          .item_stride = x.stride(2),
          .sequence_stride = x.stride(0)};
}

DeltaGates delta_gates(const trivet_gated_delta_rule_args& args, const Argument& v) {
  const auto g = Argument::required("g", args.g).floats().shaped({v.size(0), v.size(1), v.size(2)});
  const auto beta = Argument::required("beta", args.beta).floats().shaped_as(g);
  const auto rates = Argument::optional("A_log", args.A_log).floats().shaped({v.size(2)}).contiguous();
  const auto bias = Argument::optional("dt_bias", args.dt_bias).floats().shaped({v.size(2)}).contiguous();
  if (!rates != !bias) refuse(TRIVET_BAD_VALUE, "A_log and dt_bias come together, but only one is given");
  return {.decay = head_rows(g),
          .decay_type = g.type(),
          .strength = head_rows(beta),
          .strength_type = beta.type(),
          .rates = {rates.data(), rates.type()},
          .rates_are_logs = true,
          .bias = {bias.data(), bias.type()}};
}

/// Describes the state, and assigns `runs` their slots in it.
DeltaState delta_state(const trivet_gated_delta_rule_args& args, const DeltaShape& shape, Runs& runs) {
  const auto initial = Argument::optional("initial_state", args.initial_state);
  const auto final =
      Argument::optional("final_state", args.final_state).typed_as(initial).shaped_as(initial).writable();
  const Argument& state = initial ? initial : final;
  state.floats().shaped({Argument::kAny, shape.value_heads, shape.value_size, shape.key_size});
  for (int axis = 0; axis < final.rank(); ++axis)
    final.require(final.size(axis) <= 1 || final.stride(axis) == state.stride(axis),
                  "those of initial_state");
  assign_slots(runs, Argument::optional("state_indices", args.state_indices), state);
  return {.initial = initial.data(),
          .final = final.data(),
          .type = state.type(),
          .slot_stride = state.stride(0),
          .head_stride = state.stride(1),
          .value_stride = state.stride(2),
          .key_stride = state.stride(3)};
}

DeltaRuleOp describe_delta_rule(const trivet_gated_delta_rule_args& args) {
  constexpr int64_t kAny = Argument::kAny;
  const auto q = Argument::required("q", args.q).floats().shaped({kAny, kAny, kAny, kAny});
  const auto k = Argument::required("k", args.k).typed_as(q).shaped_as(q);
  const auto v = Argument::required("v", args.v).typed_as(q).shaped({q.size(0), q.size(1), kAny, kAny});
  const auto out = Argument::required("out", args.out).typed_as(v).shaped_as(v).writable();
  const auto starts = Argument::optional("cu_seqlens", args.cu_seqlens);
  q.require(!starts || q.size(0) == 1, "a batch of one to go with cu_seqlens");

  using enum DeltaRuleOp::HeadOrder;
  DeltaRuleOp op{.type = q.type(),
                 .runs = starts ? ragged_runs(starts, q.size(1)) : equal_runs(q, q.size(0), q.size(1)),
                 .shape = {.key_heads = q.size(2),
                           .value_heads = v.size(2),
                           .key_size = q.size(3),
                           .value_size = v.size(3)},
                 .head_order = args.tiled_heads != 0 ? Tiled : Grouped,
                 .q = head_rows(q),
                 .k = head_rows(k),
                 .v = head_rows(v),
                 .normalize = args.normalize != 0,
                 .scale = args.scale,
                 .gates = delta_gates(args, v),
                 .out = head_rows<void>(out)};
  op.runs.resumes = resume_flags(args.has_initial_state, op.runs.sequences);
  op.state = delta_state(args, op.shape, op.runs);
  try {
    check_op(op);
  } catch (const Error& error) {
    throw Refusal(TRIVET_BAD_VALUE, error.what());
  }
  return op;
}

}  // namespace
}  // namespace trivet::library

using namespace trivet;
using namespace trivet::library;

trivet_status trivet_gated_delta_rule(const trivet_queue* queue, const trivet_gated_delta_rule_args* args,
                                      trivet_scratch* scratch) {
  const auto describe = [&](const trivet_gated_delta_rule_args& given) {
    DeltaRuleOp op = describe_delta_rule(given);
    const size_t bytes =
        given.recurrent != 0 ? 0 : delta_scratch_bytes(op.shape, op.runs.tokens, op.runs.sequences);
    op.scratch = take_scratch(queue, scratch, bytes);
    return op;
  };
  return call("gated_delta_rule", queue, args, describe, &RecurrentOps::delta_rule);
}
