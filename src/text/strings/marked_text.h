#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace trivet {

/// Text that tracks which of its bytes are "quoted": those that came from a message, and not from the chat
/// template. A control token's spelling with a quoted byte is tokenized as plain text, so users cannot inject
/// one.
class MarkedText {
 public:
  MarkedText() = default;
  explicit MarkedText(std::string_view bytes, bool quoted = false) { append(bytes, quoted); }

  const std::string& bytes() const { return bytes_; }
  std::string_view view() const { return bytes_; }
  size_t size() const { return bytes_.size(); }
  bool empty() const { return bytes_.empty(); }

  bool has_quoted(size_t start = 0, size_t count = std::string::npos) const {
    const std::string_view marks = marks_;
    return marks.substr(start, count).find(kQuoted) != std::string_view::npos;
  }

  void append(std::string_view bytes, bool quoted = false) {
    bytes_ += bytes;
    marks_.append(bytes.size(), quoted ? kQuoted : kWritten);
  }

  void append(const MarkedText& other, size_t start = 0, size_t count = std::string::npos) {
    bytes_.append(other.bytes_, start, count);
    marks_.append(other.marks_, start, count);
  }

  MarkedText substr(size_t start, size_t count = std::string::npos) const {
    MarkedText part;
    part.append(*this, start, count);
    return part;
  }

 private:
  static constexpr char kWritten = 'w';
  static constexpr char kQuoted = 'q';

  std::string bytes_;
  std::string marks_;
};

}  // namespace trivet
