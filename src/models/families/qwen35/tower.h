#pragma once

#include "models/vision/tower_network.h"

namespace trivet::qwen35 {

TowerKind tower();

}  // namespace trivet::qwen35
