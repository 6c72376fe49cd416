#include "hub/remote_cursor.h"

#include <algorithm>
#include <utility>

#include "files/reading/damage.h"
#include "files/reading/header_reader.h"

namespace trivet::hub {
namespace {

constexpr uint64_t kReadAhead = 8192;

}  // namespace

std::string_view RemoteCursor::peek(uint64_t bytes, uint64_t likely) {
  if (bytes > file_.size - position()) fail_truncated(file_.path, file_.size, "its header");
  if (position() + bytes > HeaderReader::kMaxBytes) fail_damaged(file_.path, "its header is too large");
  if (used_ + bytes > buffer_.size()) {
    const uint64_t end =
        std::min({position() + bytes + likely + kReadAhead, file_.size, HeaderReader::kMaxBytes});
    buffer_ += repository_.read(file_, {buffer_start_ + buffer_.size(), end});
  }
  return {buffer_.data() + used_, bytes};
}

std::string_view RemoteCursor::take(uint64_t bytes, uint64_t likely) {
  const std::string_view taken = peek(bytes, likely);
  used_ += bytes;
  return taken;
}

std::shared_ptr<const std::string> RemoteCursor::cut() {
  pieces_.push_back(std::make_shared<const std::string>(buffer_, 0, used_));
  buffer_ = buffer_.substr(used_);
  buffer_start_ += std::exchange(used_, 0);
  return pieces_.back();
}

bool RemoteCursor::skip_if_like(const std::shared_ptr<const std::string>& known) {
  constexpr uint64_t kSample = 1024;
  const uint64_t end = position() + known->size();
  if (end > std::min(file_.size, HeaderReader::kMaxBytes) || !known->starts_with(peek(kSample, 0)))
    return false;
  const std::string tail = repository_.read(file_, {end - kSample, std::min(end + kReadAhead, file_.size)});
  if (!known->ends_with(tail.substr(0, kSample))) return false;
  cut();
  pieces_.push_back(known);
  buffer_ = tail.substr(kSample);
  buffer_start_ = end;
  return true;
}

FileStart RemoteCursor::finish() {
  cut();
  return std::move(pieces_);
}

}  // namespace trivet::hub
