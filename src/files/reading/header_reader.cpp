#include "files/reading/header_reader.h"

#include <fmt/format.h>

#include <algorithm>

namespace trivet {

HeaderReader::HeaderReader(const InputFile& file)
    : path_(file.path()),
      file_size_(file.size()),
      input_(&file),
      buffer_(std::make_unique_for_overwrite<std::byte[]>(std::min(file_size_, kMaxBytes))) {
  load_more();
  reject_wrong_file_kind(path_, loaded_);
}

void HeaderReader::load_more() {
  constexpr uint64_t kReadAhead = uint64_t{256} << 10;
  const std::span wanted(buffer_.get(), std::min({position_ + kReadAhead, file_size_, kMaxBytes}));
  input_->read(loaded_.size(), wanted.subspan(loaded_.size()));
  loaded_ = wanted;
}

uint64_t HeaderReader::count(std::string_view what, uint64_t limit) {
  const auto value = number<uint64_t>();
  if (value > limit)
    fail_damaged(path_, fmt::format("it claims {} {}, and the limit is {}", value, what, limit));
  return value;
}

void HeaderReader::fail_too_large() const {
  fail_damaged(path_, fmt::format("its header is larger than the limit of {} MiB", kMaxBytes >> 20));
}

}  // namespace trivet
