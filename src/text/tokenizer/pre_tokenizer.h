#pragma once

#include <functional>
#include <span>
#include <string_view>
#include <vector>

namespace trivet {

/// Splits text by regexes into the words within which BPE merges.
class PreTokenizer {
 public:
  explicit PreTokenizer(std::span<const std::string_view> patterns);
  ~PreTokenizer();

  /// Returns whether to go on.
  using TakeWord = std::function<bool(std::string_view)>;

  /// Gives `take` the words that cover `text`, which must be valid UTF-8, in their order.
  void split(std::string_view text, const TakeWord& take) const;

 private:
  class Pattern;
  std::vector<Pattern> patterns_;
};

}  // namespace trivet
