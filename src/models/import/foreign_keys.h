#pragma once

#include "files/model_file.h"

namespace trivet {

/// Checks the keys outside the architecture's prefix. Throws if the file is no whole model, or if a key is
/// known to change the arithmetic. Anyone may add keys of their own, nearly always to describe the file, so
/// those of an unknown namespace get only a warning.
void check_foreign_keys(const ModelFile& file);

}  // namespace trivet
