#include "ops/recurrent.h"

#include "base/fail.h"
#include "ops/recurrent_runs.h"

namespace trivet {
namespace {

void check_float_type(const char* what, TensorType type) {
  if (!is_value_type(type)) fail("{} must be F32, F16 or BF16, not {}", what, type_info(type).name);
}

void check_runs(const Runs& runs) {
  if (runs.sequences < 0 || runs.tokens < 0 || runs.longest < 0)
    fail("a batch cannot have {} sequences and {} tokens, {} in the longest", runs.sequences, runs.tokens,
         runs.longest);
  if (runs.starts == nullptr && int64_t{runs.sequences} * runs.longest != runs.tokens)
    fail("{} sequences of {} tokens each do not make {} tokens", runs.sequences, runs.longest, runs.tokens);
}

void check_conv(const Conv& op) {
  check_float_type("a convolution's input", op.type);
  check_runs(op.runs);
  if (op.channels < 0) fail("a convolution cannot have {} channels", op.channels);
  if (op.width < 2 || op.width > Conv::kMaxWidth)
    fail("a convolution's width must be from 2 to {}, not {}", Conv::kMaxWidth, op.width);
}

void check_delta_shape(const DeltaShape& shape) {
  if (shape.key_heads < 1 || shape.value_heads < 1 || shape.value_heads % shape.key_heads != 0)
    fail("the delta rule's {} value heads are not a multiple of its {} key heads", shape.value_heads,
         shape.key_heads);
  for (const int size : {shape.key_size, shape.value_size}) {
    if (size < 4 || size > DeltaShape::kMaxHeadSize || size % 4 != 0)
      fail("the delta rule's head sizes must be multiples of 4 up to {}, not {}", DeltaShape::kMaxHeadSize,
           size);
  }
}

void check_delta_state(const DeltaState& state) {
  if (!has_state(state)) return;
  check_float_type("the delta rule's state", state.type);
  const int64_t across = state.key_stride == 1 ? state.value_stride : state.key_stride;
  const auto fits = [&](const void* data) {
    return in_fours(data, state.type, {state.slot_stride, state.head_stride, across});
  };
  if ((state.key_stride != 1 && state.value_stride != 1) || !fits(state.initial) || !fits(state.final))
    fail(
        "the delta rule's state has strides ({}, {}, {}, {}) for slot, head, value and key; one of the last "
        "two must be 1, and the others and its address multiples of 4 values",
        state.slot_stride, state.head_stride, state.value_stride, state.key_stride);
}

void check_gated_norm(const GatedNorm& norm) {
  check_float_type("a gated norm's weight", norm.weight.type);
  if (norm.weight.data == nullptr) fail("a gated norm needs a weight");
}

void check_mamba(const DeltaRuleOp& op) {
  if (op.gates.rates.data == nullptr) fail("Mamba-2's gates need rates");
  if (op.shape.key_size > DeltaShape::kMaxMambaKeySize)
    fail("Mamba-2's state size must be at most {}, not {}", DeltaShape::kMaxMambaKeySize, op.shape.key_size);
}

bool is_empty(const Runs& runs) { return runs.sequences == 0 || runs.tokens == 0; }

GatedNormOp norm_pass(const DeltaRuleOp& op) {
  const bool ragged = op.runs.starts != nullptr;
  return {.type = op.type,
          .sequences = ragged ? 1 : op.runs.sequences,
          .tokens = ragged ? op.runs.tokens : op.runs.longest,
          .heads = op.shape.value_heads,
          .head_size = op.shape.value_size,
          .x = {op.out.data, op.out.token_stride, op.out.item_stride, op.out.sequence_stride},
          .norm = op.norm,
          .out = op.out};
}

}  // namespace

void check_op(const DeltaRuleOp& op) {
  check_float_type("the delta rule's input", op.type);
  for (const TensorType type :
       {op.gates.decay_type, op.gates.strength_type, op.gates.rates.type, op.gates.bias.type})
    check_float_type("the delta rule's gates", type);
  check_runs(op.runs);
  check_delta_shape(op.shape);
  check_delta_state(op.state);
  if (op.gates.rates.data != nullptr && op.gates.bias.data == nullptr)
    fail("the delta rule's gates have rates but no bias");
  if (op.norm.gate.data != nullptr) check_gated_norm(op.norm);
  if (op.update == StateUpdate::Mamba2) check_mamba(op);
}

void RecurrentOps::conv(const ConvOp& op) {
  check_conv(op);
  if (is_empty(op.runs) || op.channels == 0) return;
  if (op.scratch == nullptr) fail("a convolution needs scratch memory");
  queue_conv(op);
}

void RecurrentOps::conv_update(const ConvUpdateOp& op) {
  check_conv(op);
  if (op.cells < op.width - 1)
    fail("a convolution of width {} needs a state of {} cells or more, not {}", op.width, op.width - 1,
         op.cells);
  if (is_empty(op.runs) || op.channels == 0) return;
  if (op.state.data == nullptr) fail("a convolution's update needs a state");
  queue_conv_update(op);
}

void RecurrentOps::dilated_conv(const DilatedConvOp& op) {
  if (op.width < 2 || op.width > Conv::kMaxWidth || op.dilation < 1)
    fail("a convolution cannot have {} taps that lie {} apart", op.width, op.dilation);
  if (op.batch.tokens > 0 && op.channels > 0) queue_dilated_conv(op);
}

void RecurrentOps::delta_rule(const DeltaRuleOp& op) {
  check_op(op);
  if (is_empty(op.runs)) return;
  queue_delta_rule(op);
  if (op.norm.gate.data != nullptr) queue_gated_norm(norm_pass(op));
}

void RecurrentOps::mamba_norm(const MambaNormOp& op) {
  if (op.head_size < 1 || op.group_size % op.head_size != 0)
    fail("a group of {} channels is not made of heads of {}", op.group_size, op.head_size);
  if (op.tokens > 0 && op.channels() > 0) queue_mamba_norm(op);
}

}  // namespace trivet
