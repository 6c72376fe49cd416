#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

namespace trivet {

/// Gives back pages of the files that are mapped read-only when it is made, and stay so while it lives.
class FilePages {
 public:
  FilePages();

  /// The bytes stop counting toward this process's memory, and come back from the file if they are read
  /// again. Memory that no file backs is left alone.
  void drop(std::span<const std::byte> bytes) const;

 private:
  std::vector<std::pair<uintptr_t, uintptr_t>> mappings_;
};

}  // namespace trivet
