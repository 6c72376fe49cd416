#pragma once

#include <vector>

#include "ops/head_project.h"
#include "ops/reference/rows.h"

namespace trivet::reference {

/// [inputs][weights.rows], with the rounding that ProjectOp allows.
std::vector<Estimate> multiply(const Matrix& weights, std::vector<Row> inputs);

/// [tokens][weights.rows] for projection number `index`. Its `out` is read if the op accumulates.
std::vector<Estimate> project(const ProjectOp& op, int index);

/// [tokens][gate.rows]
std::vector<Estimate> gated_project(const GatedProjectOp& op);

/// [tokens][heads][rows]
std::vector<Estimate> head_project(const HeadProjectOp& op);

}  // namespace trivet::reference
