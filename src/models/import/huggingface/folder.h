#pragma once

#include <filesystem>

#include "files/model_file.h"

namespace trivet {

/// Maps a Hugging Face folder, with the keys, tensor names and row order that a GGUF file of it would have.
/// `edit` is as in `open_model`.
ModelFile read_hf_folder(const std::filesystem::path& folder, void (*edit)(Tensor&) = nullptr);

}  // namespace trivet
