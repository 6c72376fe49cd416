#pragma once

#include <vector>

#include "kernels/thread.h"

namespace trivet::common {

/// The candidates for the launch search. The first fills each core with the largest work-groups, since every
/// work-group of a matvec stages the whole input. The others have smaller groups, or give a core more or
/// fewer threads.
std::vector<LaunchShape> launch_shapes_for(const kernels::Cores& cores);

}  // namespace trivet::common
