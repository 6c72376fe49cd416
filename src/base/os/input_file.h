#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>

#include "base/os/descriptor.h"

namespace trivet {

/// A regular file, read at any offset by any thread. It is not mapped, as a mapped file that shrinks kills
/// its reader with SIGBUS.
class InputFile {
 public:
  explicit InputFile(const std::filesystem::path& path);

  const std::filesystem::path& path() const { return file_.path(); }
  /// The size when the file was opened.
  uint64_t size() const { return opened_.size; }

  /// Fills `out` with bytes that lie within `size`. Throws if the file has changed since it was opened, so
  /// successful reads never mix two versions of it.
  void read(uint64_t offset, std::span<std::byte> out) const;
  /// Hints that these bytes will soon be read.
  void prefetch(uint64_t offset, uint64_t bytes) const;
  /// A text that differs once the file has been written to or replaced.
  std::string version() const;

 private:
  /// The times are in nanoseconds.
  struct Version {
    uint64_t size;
    uint64_t modified;
    uint64_t status_changed;
    uint64_t links;
  };

  Version current_version() const;
  bool has_changed() const;

  Descriptor file_;
  Version opened_;
};

}  // namespace trivet
