#pragma once

#include <filesystem>

#include "base/log.h"
#include "files/model_file.h"
#include "tools/quantize/recipe.h"

namespace trivet {

/// Writes `model` as one GGUF file. The bytes do not depend on `threads`; 0 takes every core.
void quantize_model(const ModelFile& model, const std::filesystem::path& output, const Recipe& recipe,
                    int threads, const Progress& progress);

}  // namespace trivet
