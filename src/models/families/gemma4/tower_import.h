#pragma once

#include "models/import/huggingface/tower.h"

namespace trivet::gemma4 {

void import_layered_tower(HfTower& tower);
void import_unified_tower(HfTower& tower);

}  // namespace trivet::gemma4
