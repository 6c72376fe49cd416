// Finds a model's block for multi-token prediction (MTP), in its own file or in another.
#pragma once

#include <filesystem>
#include <vector>

#include "files/model_file.h"

namespace trivet {

/// The tensors of the file's first MTP block, under their names there. It has none if there is no such block.
ModelFile mtp_block_of(const ModelFile& file);

/// Whether the file has an MTP block, and none of the model's layers.
bool holds_only_mtp_block(const ModelFile& file);

/// The files in a model's folder that are named as its MTP block would be, in order of their names. For
/// NAME-Q4_K_M.gguf that is mtp-NAME-QUANT.gguf, with any QUANT.
std::vector<std::filesystem::path> mtp_files_beside(const std::filesystem::path& model);

}  // namespace trivet
