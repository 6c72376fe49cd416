#pragma once

#include "models/model.h"

namespace trivet {

/// If the model's file has no draft head, takes the first that suits it from the files beside it. A note says
/// why any such file does not.
void find_draft_head(Model& model);

}  // namespace trivet
