#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "base/os/descriptor.h"

namespace trivet {

/// All the bytes of a file or a pipe.
std::string read_file(const std::filesystem::path& path);

/// Creates a folder and its parents, where they are missing.
void make_folder(const std::filesystem::path& path);

/// Opens a file, or creates it, so that writes go to its end.
Descriptor open_to_append(const std::filesystem::path& path);

/// Keeps other processes from locking the same path, until this object or its process ends.
class FileLock {
 public:
  /// Calls `waiting` a few times a second while another process has the lock.
  FileLock(const std::filesystem::path& path, const std::function<void()>& waiting);

 private:
  std::optional<Descriptor> file_;
};

}  // namespace trivet
