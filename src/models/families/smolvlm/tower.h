#pragma once

#include "models/vision/tower_network.h"

namespace trivet::smolvlm {

TowerKind tower();

}  // namespace trivet::smolvlm
