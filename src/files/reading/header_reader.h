#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <filesystem>
#include <memory>
#include <span>
#include <string_view>

#include "base/os/input_file.h"
#include "files/reading/damage.h"

namespace trivet {

/// Reads a file's header from front to back, and never past the file's end.
class HeaderReader {
 public:
  /// Some files carry a whole tokenizer.json as one string.
  static constexpr uint64_t kMaxBytes = uint64_t{256} << 20;

  /// Throws if `file` is a web page, a Git LFS pointer or the like. `file` must outlive the reader.
  explicit HeaderReader(const InputFile& file);
  /// For a file that is in memory.
  HeaderReader(std::filesystem::path path, std::span<const std::byte> file)
      : path_(std::move(path)), file_size_(file.size()), loaded_(file) {}

  const std::filesystem::path& path() const { return path_; }
  uint64_t file_size() const { return file_size_; }
  size_t position() const { return position_; }

  /// Throws unless this many bytes are left, of the file and of what a header may take.
  void expect(uint64_t bytes) const {
    if (bytes > file_size_ - position_) fail_truncated(path_, file_size_, "its header");
    if (bytes > kMaxBytes - position_) fail_too_large();
  }

  std::string_view text(uint64_t bytes) {
    expect(bytes);
    position_ += bytes;
    if (position_ > loaded_.size()) load_more();
    return {reinterpret_cast<const char*>(loaded_.data()) + position_ - bytes, bytes};
  }

  template <class T>
  T number() {
    T value{};
    std::memcpy(&value, text(sizeof value).data(), sizeof value);
    return value;
  }

  /// A 64-bit count of `what`, which must not pass `limit`.
  uint64_t count(std::string_view what, uint64_t limit);

  /// A 64-bit length and then that much text.
  std::string_view counted_text(std::string_view what, uint64_t limit) { return text(count(what, limit)); }

 private:
  [[noreturn]] void fail_too_large() const;
  /// Reads the file up to the position, and somewhat further.
  void load_more();

  std::filesystem::path path_;
  uint64_t file_size_;
  const InputFile* input_ = nullptr;
  /// Room for the longest header, so that views stay valid. Only what is read takes memory.
  std::unique_ptr<std::byte[]> buffer_;
  /// The prefix of the file that has been read so far.
  std::span<const std::byte> loaded_;
  size_t position_ = 0;
};

}  // namespace trivet
