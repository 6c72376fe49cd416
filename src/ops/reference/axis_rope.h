#pragma once

#include "ops/reference/rows.h"

namespace trivet::reference {

/// Gives all of [tokens][heads][head_stride].
std::vector<Estimate> axis_rope(const RopeOp& op);

}  // namespace trivet::reference
