#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "files/metadata.h"

namespace trivet {

/// SentencePiece's precompiled normalizer, which usually holds the rules of NFKC.
class CharacterMap {
 public:
  /// Without the key in `metadata`, it changes nothing.
  explicit CharacterMap(const Metadata& metadata);

  /// Removes the first grapheme cluster from `text`, which is not empty, and appends its replacement.
  void move_cluster(std::string_view& text, std::string& normalized) const;

 private:
  /// The replacement of the shortest rule that `text` starts with.
  std::optional<std::string_view> find(std::string_view text) const;

  /// A double-array trie, in the layout of the library Darts-clone. Its values are offsets into
  /// `replacements_`.
  std::vector<uint32_t> units_;
  /// Each ends in a zero byte.
  std::string replacements_;
};

}  // namespace trivet
