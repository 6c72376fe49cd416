// The experts of a few tokens in two launches: one for gate and up, and one for down.
//
// The first leaves each token's hidden values weighted, rounded and side by side. The second thus sees all of
// the token's experts as one wide matrix, whose rows keep every lane busy however short an expert's are.
#pragma once

#include "kernels/expert/down.h"
#include "kernels/expert/gate.h"
#include "kernels/matmul/matvec.h"

namespace trivet::kernels {

template <Thread T, Arithmetic kArithmetic>
void launch_expert_gate(Queue& queue, const GateArguments& arguments, int tokens) {
  with_format(arguments.gate.routed.first.type, [&]<class Format>(Format) {
    using Input = InputFor<T, kArithmetic, Format>;
    using Kernel = ExpertGate<T, Input, Format>;
    T::launch(
        queue, Kernel{arguments},
        {ceil_div(arguments.slots.chunks, arguments.chunks_per_group()), arguments.slots.count(), tokens},
        Kernel::kValueBytes + Input::bytes(chunks_in(arguments.gate.columns())));
  });
}

/// If the op has both a routed and a shared bank, they must have the same shapes and formats.
template <Thread T, Arithmetic kArithmetic>
void decode_experts(Queue& queue, const MixExpertsOp& op) {
  const ExpertBank& bank = op.routed.count > 0 ? op.routed : op.shared;
  const Slots slots{op.routed.count > 0 ? BankChoices::routed(op) : BankChoices{},
                    op.shared.count > 0 ? BankChoices::shared(op) : BankChoices{}, op.scratch,
                    chunks_in(bank.hidden())};
  GateArguments both{
      .slots = slots,
      .gate = {bank.gate, op.shared.gate},
      .up = {bank.up, op.shared.up},
      .x = op.x,
      .gates = reinterpret_cast<float*>(op.scratch + size_t{1} * op.tokens * slots.token_bytes()),
      .activation = op.activation,
      .gives_int8 = kArithmetic == Arithmetic::Integer && type_info(bank.down.first.type).block_weights > 1};
  if (!bank.is_gated()) {
    both.up = both.gate;
    both.step = GateStep::Ungated;
  } else if (bank.gate.first.type != bank.up.first.type) {
    GateArguments first = both;
    first.up = first.gate;
    first.step = GateStep::Gate;
    launch_expert_gate<T, kArithmetic>(queue, first, op.tokens);
    both.gate = both.up;
    both.step = GateStep::Up;
  }
  launch_expert_gate<T, kArithmetic>(queue, both, op.tokens);

  with_format(bank.down.first.type, [&]<class Format>(Format) {
    using Input = InputFor<T, kArithmetic, Format>;
    using Kernel = ExpertDown<T, Input, Format>;
    T::launch(queue, Kernel{slots, {bank.down, op.shared.down}, op.out, op.accumulate},
              {ceil_div(op.width, Kernel::kRows), op.tokens},
              sizeof(typename Kernel::Local) + Input::bytes(slots.count() * slots.chunks));
  });
}

}  // namespace trivet::kernels
