#pragma once

#include <filesystem>

#include "base/log.h"
#include "format/model_file.h"
#include "format/recipe.h"

namespace trivet {

/// Writes `model` as one GGUF file. The bytes do not depend on `threads`; 0 takes every core.
void quantize_model(const ModelFile& model, const std::filesystem::path& output, const Recipe& recipe,
                    int threads, const Progress& progress);

}  // namespace trivet
