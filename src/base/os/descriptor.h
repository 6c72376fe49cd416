#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <span>
#include <string_view>

namespace trivet {

/// Anyone may read and write a new file, as far as the umask allows.
inline constexpr int kNewFilePermissions = 0666;

/// An open file, closed with this object. Its failures name the file.
class Descriptor {
 public:
  /// Calls `opener`, which returns what `open` does. A failure is thrown as "cannot `verb` `path`".
  Descriptor(std::filesystem::path path, std::string_view verb, const std::function<int()>& opener);
  /// Opens with `open`'s flags.
  Descriptor(const std::filesystem::path& path, int flags);
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();

  int number() const { return number_; }
  const std::filesystem::path& path() const { return path_; }
  uint64_t size() const;
  /// False if the file was deleted, or was created without a name (O_TMPFILE).
  bool has_name() const;

  void write(std::span<const std::byte> bytes) const;
  /// Returns when what was written is on the disk.
  void sync() const;

  /// Throws "cannot `verb` PATH", with the cause that `errno` gives.
  [[noreturn]] void fail_to(std::string_view verb) const;

 private:
  std::filesystem::path path_;
  int number_;
};

}  // namespace trivet
