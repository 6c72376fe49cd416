#pragma once

#include <vector>

#include "models/vision/tower_network.h"

namespace trivet::gemma4 {

/// The usual tower, and that of the 12B, which has no layers.
std::vector<TowerKind> towers();

}  // namespace trivet::gemma4
