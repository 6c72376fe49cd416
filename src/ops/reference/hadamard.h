#pragma once

#include "ops/reference/rows.h"

namespace trivet::reference {

/// [rows][columns]
std::vector<Estimate> hadamard(const HadamardOp& op);

}  // namespace trivet::reference
