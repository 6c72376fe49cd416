#pragma once

#include <filesystem>

#include "files/model_file.h"

namespace trivet {

/// Opens one GGUF file, which may be a part of a split model.
ModelFile read_gguf(const std::filesystem::path& path);

}  // namespace trivet
