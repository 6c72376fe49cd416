#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace trivet {

struct PromptCacheOptions {
  /// 0 turns the cache off. By default it follows from the plan of the model that was loaded last.
  std::optional<uint64_t> memory_bytes;
  /// Entries are also kept in a subfolder of this one, unless it is empty.
  std::filesystem::path folder;
  uint64_t disk_bytes = uint64_t{32} << 30;
};

}  // namespace trivet
