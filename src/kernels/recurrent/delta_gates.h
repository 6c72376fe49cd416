// The gates of the delta rule.
#pragma once

#include "kernels/elements.h"
#include "ops/recurrent_runs.h"

namespace trivet::kernels {

/// What the gates of one token and head are made from, not yet widened.
template <Thread T>
struct GateInputs {
  uint32_t decay = 0;
  uint32_t strength = 0;
  uint32_t rate = 0;
  uint32_t bias = 0;

  static TRIVET_DEVICE GateInputs load(const DeltaGates& gates, const Run& run, int token, int head) {
    const bool computed = gates.rates.data != nullptr;
    return {load_bits(gates.decay.data, gates.decay_type, run.offset(gates.decay, token, head)),
            load_bits(gates.strength.data, gates.strength_type, run.offset(gates.strength, token, head)),
            computed ? load_bits(gates.rates.data, gates.rates.type, head) : 0,
            computed ? load_bits(gates.bias.data, gates.bias.type, head) : 0};
  }

  TRIVET_DEVICE float log2_gamma(const DeltaGates& gates) const {
    const float a = widen<T>(decay, gates.decay_type);
    if (gates.rates.data == nullptr) return a * kLog2E;
    const float given = widen<T>(rate, gates.rates.type);
    const float factor = gates.rates_are_logs ? -T::exp2(given * kLog2E) : given;
    return factor * kLog2E * softplus<T>(a + widen<T>(bias, gates.bias.type));
  }

  template <StateUpdate kUpdate = StateUpdate::Delta>
  TRIVET_DEVICE float beta(const DeltaGates& gates) const {
    const float b = widen<T>(strength, gates.strength_type);
    if constexpr (kUpdate == StateUpdate::Mamba2) return softplus<T>(b + widen<T>(bias, gates.bias.type));
    return gates.rates.data == nullptr ? b : sigmoid<T>(b);
  }
};

}  // namespace trivet::kernels
