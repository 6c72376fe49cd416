#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <string_view>

#include "files/model_file.h"

namespace trivet {

inline constexpr std::string_view kSafetensorsFile = "model.safetensors";
inline constexpr std::string_view kSafetensorsIndex = "model.safetensors.index.json";

/// The files that an index refers to. They are plain names, without a folder.
std::set<std::string> shard_names(const std::filesystem::path& index);

/// Opens a folder's weights, single or sharded. Tensors keep Hugging Face's names and row order.
ModelFile read_safetensors(const std::filesystem::path& folder);

}  // namespace trivet
