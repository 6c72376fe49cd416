#include "files/gguf/writer.h"

#include <algorithm>
#include <string>
#include <utility>

#include "base/arithmetic.h"
#include "base/fail.h"
#include "files/gguf/constants.h"

namespace trivet {
namespace {

using gguf::ValueType;

// The types that llama.cpp insists on, for values that did not come from a GGUF file.
ValueType usual_type(bool /*value*/) { return ValueType::Bool; }
ValueType usual_type(double /*value*/) { return ValueType::F32; }
ValueType usual_type(const std::string& /*value*/) { return ValueType::String; }
ValueType usual_type(const std::vector<double>& /*values*/) { return ValueType::F32; }
ValueType usual_type(const std::vector<std::string>& /*values*/) { return ValueType::String; }

ValueType usual_type(int64_t value) {
  if (std::in_range<uint32_t>(value)) return ValueType::U32;
  return std::in_range<int32_t>(value) ? ValueType::I32 : ValueType::I64;
}

ValueType usual_type(const std::vector<int64_t>& values) {
  return std::ranges::all_of(values, std::in_range<int32_t, int64_t>) ? ValueType::I32 : ValueType::I64;
}

class Header {
 public:
  Header(const Metadata& metadata, std::span<const Tensor> tensors) {
    put(gguf::kVersion);
    put<uint64_t>(tensors.size());
    // The data is laid out anew, at the default alignment.
    put<uint64_t>(metadata.entries().size() - (metadata.contains(gguf::kAlignmentKey) ? 1 : 0));
    for (const auto& [key, entry] : metadata.entries()) {
      if (key != gguf::kAlignmentKey) put_entry(key, entry);
    }
    uint64_t offset = 0;
    for (const Tensor& tensor : tensors) {
      put_tensor(tensor, offset);
      offset += round_up<uint64_t>(tensor.bytes(), gguf::kDefaultAlignment);
    }
    bytes_.resize(round_up<uint64_t>(bytes_.size(), gguf::kDefaultAlignment));
  }

  std::string_view bytes() const { return bytes_; }

 private:
  template <class T>
  void put(T value) {
    bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
  }

  void put_string(std::string_view text) {
    put<uint64_t>(text.size());
    bytes_ += text;
  }

  template <class T>
  void put_item(const T& value, ValueType type) {
    if constexpr (std::is_same_v<T, std::string>) {
      put_string(value);
    } else {
      gguf::with_stored_number(type, [&]<class Stored>(Stored) { put(static_cast<Stored>(value)); });
    }
  }

  template <class T>
  void put_value(const T& value, ValueType type) {
    put(type);
    put_item(value, type);
  }

  template <class T>
  void put_value(const std::vector<T>& values, ValueType type) {
    put(ValueType::Array);
    put(type);
    put<uint64_t>(values.size());
    for (const T& value : values) put_item(value, type);
  }

  void put_entry(std::string_view key, const Metadata::Entry& entry) {
    put_string(key);
    std::visit(
        [&](const auto& value) {
          put_value(value, entry.stored_type ? ValueType{*entry.stored_type} : usual_type(value));
        },
        entry.value);
  }

  void put_tensor(const Tensor& tensor, uint64_t offset) {
    put_string(tensor.name);
    put(static_cast<uint32_t>(tensor.shape.size()));
    for (const int64_t size : tensor.shape) put(size);
    put(tensor.type);
    put(offset);
  }

  std::string bytes_{gguf::kMagic};
};

}  // namespace

GgufWriter::GgufWriter(const std::filesystem::path& path, const Metadata& metadata,
                       std::span<const Tensor> tensors)
    : file_(path) {
  for (const Tensor& tensor : tensors) tensor_bytes_.push_back(tensor.bytes());
  file_.write(Header(metadata, tensors).bytes());
}

void GgufWriter::write(std::span<const std::byte> bytes) {
  if (tensor_ == tensor_bytes_.size() || bytes.size() > tensor_bytes_[tensor_] - written_) {
    fail("internal error: more bytes were written than tensor {} holds", tensor_);
  }
  file_.write(bytes);
  written_ += bytes.size();
  if (written_ < tensor_bytes_[tensor_]) return;
  file_.write(std::string(round_up(written_, gguf::kDefaultAlignment) - written_, '\0'));
  written_ = 0;
  ++tensor_;
}

void GgufWriter::finish() {
  if (tensor_ < tensor_bytes_.size()) fail("internal error: tensor {} was not written in full", tensor_);
  file_.commit();
}

}  // namespace trivet
