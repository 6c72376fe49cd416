#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string_view>

#include "base/os/descriptor.h"

namespace trivet {

/// A file that appears at its path whole or not at all. Until `commit`, whatever was there stays.
/// A device or a pipe, such as /dev/stdout, is written directly.
class OutputFile {
 public:
  /// A file that is replaced keeps its own permissions.
  explicit OutputFile(const std::filesystem::path& path, int permissions = kNewFilePermissions);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void write(std::span<const std::byte> bytes) { file_.write(bytes); }
  void write(std::string_view text) { write(std::as_bytes(std::span(text))); }
  void commit();

 private:
  /// The temporary name that the file has until `commit`. Empty for a device or a pipe.
  std::filesystem::path temporary_;
  Descriptor file_;
};

/// Writes a whole file through an OutputFile.
void write_file(const std::filesystem::path& path, std::string_view bytes,
                int permissions = kNewFilePermissions);

}  // namespace trivet
