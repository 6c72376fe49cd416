#pragma once

#include <filesystem>

#include "files/model_file.h"

namespace trivet {

/// Opens a GGUF file, any part of a split one, or a Hugging Face folder. Reads no weights, but a folder's
/// importer may read settings that are stored as tensors. `edit` comes first, for each of its tensors.
ModelFile open_model(const std::filesystem::path& path, void (*edit)(Tensor&) = nullptr);

}  // namespace trivet
