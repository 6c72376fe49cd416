#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "text/tokenizer/hash_index.h"
#include "text/tokenizer/merging.h"
#include "text/tokenizer/vocabulary.h"

namespace trivet {

/// BPE's ranked list of merges.
class MergeTable {
 public:
  /// Each merge is two spellings with a space between.
  MergeTable(std::span<const std::string> merges, const Vocabulary& vocabulary);

  std::optional<Merge> find_merge(Token left, Token right) const;

 private:
  struct Rule {
    Token left;
    Token right;
    Token result;
  };

  int32_t find(Token left, Token right) const;

  std::vector<Rule> rules_;
  HashIndex index_;
};

}  // namespace trivet
