// The kernels of the recurrent ops. They take ops that RecurrentOps has checked.
#pragma once

#include "base/thread_pool.h"
#include "ops/recurrent.h"

namespace trivet::cpu {

void conv(ThreadPool& pool, const ConvOp& op);
void conv_update(ThreadPool& pool, const ConvUpdateOp& op);
void dilated_conv(ThreadPool& pool, const DilatedConvOp& op);
/// Leaves out the op's gated norm, which `gated_norm` applies.
void delta_rule(ThreadPool& pool, const DeltaRuleOp& op);
void gated_norm(ThreadPool& pool, const GatedNormOp& op);
void mamba_norm(ThreadPool& pool, const MambaNormOp& op);

}  // namespace trivet::cpu
