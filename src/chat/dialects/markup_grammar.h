#pragma once

#include <string_view>

#include "text/grammar/grammar_filter.h"
#include "text/grammar/schema/compiler.h"

namespace trivet {

/// A grammar with rules for a dialect's tags, any part of which may be a control token.
class MarkupGrammar : public Grammar {
 public:
  /// Keeps a reference.
  explicit MarkupGrammar(const GrammarVocabulary& vocabulary) : vocabulary_(vocabulary) {}

  /// Exactly this text.
  Rule markup(std::string_view text) { return literal(vocabulary_.markup(text)); }
  /// A tag as `Cursor` matches it: a line break stands for a `gap`, and '*' for an id.
  Rule tag(std::string_view pattern);
  /// Up to two line breaks.
  Rule gap() { return repeat(byte(bytes_in("\n")), 0, 2); }
  /// JSON's punctuation, with a little white space after it.
  Rule punctuation(std::string_view mark) { return sequence({literal(mark), white_space()}); }
  Rule white_space();
  /// Any text without control tokens.
  Rule any_text() { return repeat(byte(byte_range(0, 0xFE)), 0); }
  Rule text_without(std::string_view marker) { return until(marker, choice({}), /*may_end=*/true); }
  /// A marker as its control token or as plain text, since the readers accept both.
  Rule marker(std::string_view text) { return choice({markup(text), literal(text)}); }
  /// Any text up to the first such marker, which is part of the rule.
  Rule text_up_to(std::string_view end) { return sequence({text_without(end), marker(end)}); }

 private:
  const GrammarVocabulary& vocabulary_;
};

}  // namespace trivet
