#include "hub/remote_headers.h"

#include <fmt/format.h>

#include "files/gguf/constants.h"
#include "files/reading/damage.h"

namespace trivet::hub {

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
  /// A list of this many items is worth a request to skip it.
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
