#pragma once

#include <memory>
#include <string>
#include <vector>

#include "text/grammar/grammar.h"
#include "text/grammar/token_filter.h"
#include "text/grammar/token_trie.h"
#include "text/tokenizer/tokenizer.h"

namespace trivet {

/// A vocabulary as grammars see it. Any number of filters and threads may share one.
class GrammarVocabulary {
 public:
  /// Keeps a reference.
  explicit GrammarVocabulary(const Tokenizer& tokenizer);

  /// Text that a template writes, in which each control token has kControlMark before its spelling.
  std::string markup(std::string_view text) const;
  /// A filter that allows only tokens that continue a match of `root`, and an end token once the match is
  /// complete. It must not outlive this object.
  std::unique_ptr<TokenFilter> filter(Grammar grammar, Grammar::Rule root) const;

 private:
  class Filter;

  const Tokenizer& tokenizer_;
  /// By token. Empty for one that no grammar allows, or that ends a reply.
  std::vector<std::string> spellings_;
  TokenTrie trie_;
  std::vector<Token> ends_;
};

}  // namespace trivet
