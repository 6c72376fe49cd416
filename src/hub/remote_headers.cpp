#include "hub/remote_headers.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <string_view>
#include <utility>

#include "files/gguf/constants.h"
#include "files/reading/damage.h"
#include "files/reading/header_reader.h"

namespace trivet::hub {
namespace {

/// Reads a remote file from front to back, and keeps what it has read.
class RemoteCursor {
 public:
  RemoteCursor(const Repository& repository, const RemoteFile& file) : repository_(repository), file_(file) {}

  const RemoteFile& file() const { return file_; }

  /// The next bytes, which last until the next call. If that takes a request, it asks for `likely` more.
  std::string_view peek(uint64_t bytes, uint64_t likely = 0) {
    if (bytes > file_.size - position()) fail_truncated(file_.path, file_.size, "its header");
    if (position() + bytes > HeaderReader::kMaxBytes) fail_damaged(file_.path, "its header is too large");
    if (used_ + bytes > buffer_.size()) {
      const uint64_t end =
          std::min({position() + bytes + likely + kReadAhead, file_.size, HeaderReader::kMaxBytes});
      buffer_ += repository_.read(file_, {buffer_start_ + buffer_.size(), end});
    }
    return std::string_view(buffer_).substr(used_, bytes);
  }

  std::string_view take(uint64_t bytes, uint64_t likely = 0) {
    const std::string_view taken = peek(bytes, likely);
    used_ += bytes;
    return taken;
  }

  template <class T>
  T number(uint64_t likely = 0) {
    T value{};
    std::memcpy(&value, take(sizeof value, likely).data(), sizeof value);
    return value;
  }

  std::string_view counted_text(uint64_t likely = 0) { return take(number<uint64_t>(likely), likely); }

  /// Ends a piece at the position, and gives it.
  std::shared_ptr<const std::string> cut() {
    pieces_.push_back(std::make_shared<const std::string>(buffer_, 0, used_));
    buffer_ = buffer_.substr(used_);
    buffer_start_ += std::exchange(used_, 0);
    return pieces_.back();
  }

  /// If the next bytes start and end as `known` does, passes over them without downloading their middle.
  bool skip_if_like(const std::shared_ptr<const std::string>& known) {
    constexpr uint64_t kSample = 1024;
    const uint64_t end = position() + known->size();
    if (end > std::min(file_.size, HeaderReader::kMaxBytes) || !known->starts_with(peek(kSample)))
      return false;
    const std::string tail = repository_.read(file_, {end - kSample, std::min(end + kReadAhead, file_.size)});
    if (!known->ends_with(std::string_view(tail).substr(0, kSample))) return false;
    cut();
    pieces_.push_back(known);
    buffer_ = tail.substr(kSample);
    buffer_start_ = end;
    return true;
  }

  FileStart finish() {
    cut();
    return std::move(pieces_);
  }

 private:
  static constexpr uint64_t kReadAhead = 8192;

  uint64_t position() const { return buffer_start_ + used_; }

  const Repository& repository_;
  const RemoteFile& file_;
  FileStart pieces_;
  /// The bytes that follow `pieces_`, of which `used_` lie before the position.
  std::string buffer_;
  uint64_t buffer_start_ = 0;
  uint64_t used_ = 0;
};

}  // namespace

/// Follows the lengths in a GGUF header to its end. `read_gguf` checks the rest.
class RemoteHeaders::GgufWalk {
 public:
  GgufWalk(RemoteHeaders& headers, const RemoteFile& file)
      : headers_(headers), cursor_(headers.repository_, file) {}

  FileStart run() {
    constexpr uint64_t kUsualDescriptionBytes = 64;
    if (cursor_.take(gguf::kMagic.size()) != gguf::kMagic)
      fail_damaged(cursor_.file().path, "it is not GGUF");
    const auto version = cursor_.number<uint32_t>();
    if (version < gguf::kOldestVersion || version > gguf::kVersion) return cursor_.finish();
    const uint64_t tensors = count();
    for (uint64_t keys = count(); keys > 0; --keys) pass_setting();
    for (uint64_t left = tensors; left > 0; --left) {
      const uint64_t likely = left * kUsualDescriptionBytes;
      cursor_.counted_text(likely);
      // The shape, the type and the offset.
      cursor_.take(cursor_.number<uint32_t>(likely) * sizeof(int64_t) + sizeof(uint32_t) + sizeof(uint64_t),
                   likely);
    }
    return cursor_.finish();
  }

 private:
  using ValueType = gguf::ValueType;
  /// A list of this many items is longer than the two samples that are compared.
  static constexpr uint64_t kLongList = 2048;

  uint64_t count() {
    constexpr uint64_t kMaxCount = uint64_t{1} << 24;
    const auto value = cursor_.number<uint64_t>();
    if (value > kMaxCount)
      fail_damaged(cursor_.file().path, fmt::format("its header has a count of {}", value));
    return value;
  }

  void pass_setting() {
    const std::string key(cursor_.counted_text());
    const auto type = cursor_.number<ValueType>();
    if (type != ValueType::Array) return pass_values(type, 1);
    const auto item_type = cursor_.number<ValueType>();
    const uint64_t items = count();
    if (items < kLongList || !key.starts_with("tokenizer.")) return pass_values(item_type, items);
    pass_long_list(key, item_type, items);
  }

  void pass_long_list(const std::string& key, ValueType type, uint64_t items) {
    std::unique_lock lock(headers_.lists_mutex_);
    for (size_t i = 0; i < headers_.lists_.size(); ++i) {
      const KnownList known = headers_.lists_[i];
      lock.unlock();
      if (known.key == key && known.count == items && cursor_.skip_if_like(known.items)) return;
      lock.lock();
    }
    cursor_.cut();
    pass_values(type, items);
    headers_.lists_.push_back({key, items, cursor_.cut()});
  }

  void pass_values(ValueType type, uint64_t items) {
    // A length and a short token. Guessing low costs a few requests, and guessing high would cost bytes.
    constexpr uint64_t kShortStringBytes = 13;
    constexpr uint64_t kLongListReadAhead = 65536;
    if (type == ValueType::Array || type > ValueType::F64)
      fail_damaged(cursor_.file().path, "a setting is a list of lists, or has an unknown type");
    if (type != ValueType::String) {
      cursor_.take(items * gguf::with_stored_number(type, [](auto zero) { return sizeof zero; }));
      return;
    }
    for (uint64_t left = items; left > 0; --left)
      cursor_.counted_text(left * kShortStringBytes + (items < kLongList ? 0 : kLongListReadAhead));
  }

  RemoteHeaders& headers_;
  RemoteCursor cursor_;
};

FileStart RemoteHeaders::gguf(const RemoteFile& file) { return GgufWalk(*this, file).run(); }

FileStart RemoteHeaders::safetensors(const RemoteFile& file) const {
  RemoteCursor cursor(repository_, file);
  cursor.counted_text();
  return cursor.finish();
}

}  // namespace trivet::hub
