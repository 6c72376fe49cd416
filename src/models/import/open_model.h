#pragma once

#include <filesystem>

#include "files/model_file.h"

namespace trivet {

/// Opens a GGUF file, any part of a split one, or a Hugging Face folder. Reads no weights.
ModelFile open_model(const std::filesystem::path& path);

}  // namespace trivet
