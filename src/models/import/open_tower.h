#pragma once

#include <filesystem>

#include "files/model_file.h"

namespace trivet {

/// Opens an mmproj file, or presents the vision tower of a Hugging Face folder as one. Reads no weights.
ModelFile open_tower_file(const std::filesystem::path& path);

}  // namespace trivet
