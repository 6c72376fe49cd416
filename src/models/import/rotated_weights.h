#pragma once

#include "files/model_file.h"

namespace trivet {

/// Gives each matrix that the keys `prism.hadamard.*` list its InputRotation, and removes the keys that it
/// has read. Throws for a transform, or a rotated tensor, that no block could compute.
void mark_rotated_weights(ModelFile& model);

}  // namespace trivet
