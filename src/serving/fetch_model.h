#pragma once

#include <filesystem>
#include <string_view>

#include "base/log.h"

namespace trivet {

/// Brings `OWNER/NAME[:QUANT]` into the Hugging Face cache, unless it is there, and gives the path to open.
/// A repository without GGUF files gives its folder or, with a QUANT, a file quantized from that folder.
std::filesystem::path fetch_model(std::string_view repo_and_quant, const Progress& progress);

}  // namespace trivet
