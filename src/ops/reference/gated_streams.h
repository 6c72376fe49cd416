// Each function gives the op's output array.
#pragma once

#include "ops/gated_streams.h"
#include "ops/reference/rows.h"

namespace trivet::reference {

Row stream_norm(const StreamNormOp& op);
Row stream_mean(const StreamMeanOp& op);
Row stream_inject(const StreamInjectOp& op);
Row stream_score(const StreamScoreOp& op);

}  // namespace trivet::reference
