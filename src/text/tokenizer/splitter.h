#pragma once

#include <span>
#include <string_view>
#include <vector>

namespace trivet {

/// Cuts text into the words within which BPE merges.
class Splitter {
 public:
  explicit Splitter(std::span<const std::string_view> patterns);
  ~Splitter();

  /// Views that cover `text`, which must be valid UTF-8.
  std::vector<std::string_view> split(std::string_view text) const;

 private:
  class Pattern;
  std::vector<Pattern> patterns_;
};

}  // namespace trivet
