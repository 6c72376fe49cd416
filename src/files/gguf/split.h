// Models that are split over files named STEM-00001-of-00003.gguf.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "files/model_file.h"

namespace trivet {

struct SplitName {
  std::string stem;
  int64_t count = 0;

  /// Null if `name` is not that of a part.
  static std::optional<SplitName> parse(std::string_view name);
  /// The name of part `index`, counted from 0.
  std::string part(int64_t index) const;
};

/// Opens a GGUF file and, if it is a part of a split model, the parts beside it.
ModelFile read_gguf_parts(const std::filesystem::path& path);

}  // namespace trivet
