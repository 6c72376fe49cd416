#pragma once

#include "ops/plain.h"
#include "ops/reference/rows.h"

namespace trivet::reference {

/// Each gives [rows][columns], without gaps, and reads `out` only if the op accumulates.
std::vector<Estimate> norm(const NormOp& op);
std::vector<Estimate> pointwise(const PointwiseOp& op);

}  // namespace trivet::reference
