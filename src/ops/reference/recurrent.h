// Each span mirrors one of the op's output arrays, from its address on and with its strides. A function sets
// the estimates of the values that the op writes, and leaves the others alone.
#pragma once

#include <span>
#include <vector>

#include "ops/recurrent.h"
#include "ops/reference/estimate.h"

namespace trivet::reference {

void conv(const ConvOp& op, std::span<Estimate> out, std::span<Estimate> state);
void conv_update(const ConvUpdateOp& op, std::span<Estimate> out, std::span<Estimate> state);

/// [tokens][channels]: what takes the place of the output. The tokens are one whole sequence.
std::vector<Estimate> dilated_conv(const DilatedConvOp& op);

/// Allows for the chunked form if the op has scratch memory.
void delta_rule(const DeltaRuleOp& op, std::span<Estimate> out, std::span<Estimate> final_state);

/// [tokens][channels]: what takes the place of y.
std::vector<Estimate> mamba_norm(const MambaNormOp& op);

}  // namespace trivet::reference
