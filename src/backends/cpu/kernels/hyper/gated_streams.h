// The kernels of ops/gated_streams.h. A row is one stream of one token.
#pragma once

#include <cstddef>

#include "ops/gated_streams.h"

namespace trivet::cpu {

void normalize_stream(const StreamNormOp& op, ptrdiff_t row);
void average_streams(const StreamMeanOp& op, ptrdiff_t token);
void inject_into_stream(const StreamInjectOp& op, ptrdiff_t row);
void score_stream(const StreamScoreOp& op, ptrdiff_t row);

}  // namespace trivet::cpu
