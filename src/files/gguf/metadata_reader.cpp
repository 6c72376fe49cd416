#include "files/gguf/metadata_reader.h"

#include <fmt/format.h>

#include "base/printable.h"
#include "files/gguf/constants.h"

namespace trivet {
namespace {

using gguf::ValueType;

constexpr uint64_t kMaxKeyBytes = 65535;
/// For all of a file's lists together, since an item takes up to eight times more memory than file.
/// The largest vocabularies need about a million.
constexpr uint64_t kMaxListItems = uint64_t{1} << 24;

/// How Metadata holds a number that a file stores as a T.
template <class T>
using Widened = std::conditional_t<std::is_integral_v<T>, int64_t, double>;

class MetadataReader {
 public:
  explicit MetadataReader(HeaderReader& reader) : reader_(reader) {}

  void read_entry(Metadata& metadata) {
    key_ = reader_.counted_text("bytes in a key", kMaxKeyBytes);
    if (metadata.contains(key_)) fail_entry("appears twice");
    ValueType type = read_type();
    const bool is_list = type == ValueType::Array;
    if (is_list) type = read_type();
    metadata.set(std::string(key_), is_list ? read_list(type) : read_scalar(type),
                 static_cast<uint32_t>(type));
  }

 private:
  [[noreturn]] void fail_entry(std::string_view fault) const {
    fail_damaged(reader_.path(), fmt::format("the setting '{}' {}", printable(key_), fault));
  }

  ValueType read_type() {
    const auto type = reader_.number<ValueType>();
    if (type > ValueType::F64)
      fail_entry(fmt::format("has the unknown type {}", static_cast<uint32_t>(type)));
    return type;
  }

  std::string read_string() {
    return std::string(reader_.counted_text("bytes in a string", HeaderReader::kMaxBytes));
  }

  Metadata::Value read_scalar(ValueType type) {
    if (type == ValueType::String) return read_string();
    if (type == ValueType::Bool) return reader_.number<uint8_t>() != 0;
    return gguf::with_stored_number(
        type, [&]<class T>(T) { return Metadata::Value(static_cast<Widened<T>>(reader_.number<T>())); });
  }

  Metadata::Value read_list(ValueType type) {
    if (type == ValueType::Array) fail_entry("is a list of lists");
    const uint64_t count = reader_.count("list items", kMaxListItems);
    list_items_ += count;
    if (list_items_ > kMaxListItems)
      fail_entry(fmt::format("takes the file's lists past the limit of {} items", kMaxListItems));
    if (type == ValueType::String) return read_strings(count);
    return gguf::with_stored_number(type, [&]<class T>(T) { return read_numbers<T>(count); });
  }

  Metadata::Value read_strings(uint64_t count) {
    reader_.expect(count * sizeof(uint64_t));
    std::vector<std::string> strings;
    strings.reserve(count);  // If the count is wrong, the pages never written take no memory.
    while (strings.size() < count) strings.push_back(read_string());
    return strings;
  }

  template <class T>
  Metadata::Value read_numbers(uint64_t count) {
    reader_.expect(count * sizeof(T));
    std::vector<Widened<T>> numbers(count);
    for (auto& number : numbers) number = static_cast<Widened<T>>(reader_.number<T>());
    return numbers;
  }

  HeaderReader& reader_;
  std::string_view key_;
  uint64_t list_items_ = 0;
};

}  // namespace

Metadata read_gguf_metadata(HeaderReader& reader, uint64_t count) {
  Metadata metadata;
  MetadataReader entries(reader);
  for (uint64_t i = 0; i < count; ++i) entries.read_entry(metadata);
  return metadata;
}

}  // namespace trivet
