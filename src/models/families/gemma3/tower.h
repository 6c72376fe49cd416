#pragma once

#include "models/vision/tower_network.h"

namespace trivet::gemma3 {

TowerKind tower();

}  // namespace trivet::gemma3
