#pragma once

#include <filesystem>

#include "files/model_file.h"

namespace trivet {

/// Throws if `output` is, by any name or link, one of the files that make up `model`.
void refuse_overwriting(const ModelFile& model, const std::filesystem::path& output);

}  // namespace trivet
