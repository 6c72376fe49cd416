#pragma once

#include <vector>

#include "device/ops.h"
#include "reference/estimate.h"

namespace trivet::reference {

/// [tokens][weights.rows] for projection number `index`. Its `out` is read if the op accumulates.
std::vector<Estimate> project(const ProjectOp& op, int index);

/// [tokens][gate.rows]
std::vector<Estimate> gated_project(const GatedProjectOp& op);

}  // namespace trivet::reference
