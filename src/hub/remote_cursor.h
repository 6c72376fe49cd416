#pragma once

#include <cstdint>
#include <cstring>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "hub/repository.h"

namespace trivet::hub {

/// The start of a file, in pieces that several files may share.
using FileStart = std::vector<std::shared_ptr<const std::string>>;

/// Reads a remote file's header from front to back by range requests, and keeps what it has read. A read that
/// takes a request asks for `likely` more bytes than it needs. Views last until the next call.
class RemoteCursor {
 public:
  RemoteCursor(const Repository& repository, const RemoteFile& file) : repository_(repository), file_(file) {}

  const RemoteFile& file() const { return file_; }

  std::string_view take(uint64_t bytes, uint64_t likely = 0);

  template <class T>
  T number(uint64_t likely = 0) {
    T value{};
    std::memcpy(&value, take(sizeof value, likely).data(), sizeof value);
    return value;
  }

  /// A 64-bit length and then that much text.
  std::string_view counted_text(uint64_t likely = 0) { return take(number<uint64_t>(likely), likely); }

  /// Ends a piece at the position, and gives it.
  std::shared_ptr<const std::string> cut();
  /// If the next bytes start and end as `known` does, passes over them without downloading their middle.
  /// `known` has at least 2 KiB.
  bool skip_if_like(const std::shared_ptr<const std::string>& known);
  /// All up to the position.
  FileStart finish();

 private:
  uint64_t position() const { return buffer_start_ + used_; }
  std::string_view peek(uint64_t bytes, uint64_t likely);

  const Repository& repository_;
  const RemoteFile& file_;
  FileStart pieces_;
  /// The bytes that follow `pieces_`, of which `used_` lie before the position.
  std::string buffer_;
  uint64_t buffer_start_ = 0;
  uint64_t used_ = 0;
};

}  // namespace trivet::hub
