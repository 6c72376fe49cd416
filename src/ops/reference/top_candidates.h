#pragma once

#include <vector>

#include "ops/ops.h"

namespace trivet::reference {

/// [rows][count]. A NaN ranks as +infinity does.
std::vector<Candidate> top_candidates(const TopCandidatesOp& op);

}  // namespace trivet::reference
