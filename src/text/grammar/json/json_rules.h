#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "text/grammar/grammar.h"
#include "text/json/json.h"

namespace trivet {

/// Rules for the syntax of JSON, with the white space that printers write. Its length is bounded, so that a
/// model cannot generate white space without end.
class JsonRules {
 public:
  using Rule = Grammar::Rule;

  /// Keeps a reference.
  explicit JsonRules(Grammar& grammar);

  Rule quoted(Rule characters);
  /// Any of these values, with any escapes in strings and any order of members.
  Rule one_of(const std::vector<const Json*>& values);

  /// The characters of one string, with any escapes.
  Rule characters(std::string_view text);
  /// A member after its opening quote, which object() reads. `after_key` comes right after the closing one.
  Rule member(Rule key_characters, Rule value, Rule after_key);
  /// Both set the separators of `entries`.
  Rule object(Grammar::AnyOrder entries);
  Rule array_in_any_order(Grammar::AnyOrder entries);
  /// `rest` is for the items after the `first` ones, and may be null if `count` leaves no room for any.
  Rule array(const std::vector<Rule>& first, std::optional<Rule> rest, Count count);

 private:
  Rule exactly(const Json& value);
  Rule any_string_of(std::vector<std::string_view> texts);
  Rule character(char32_t code);
  Rule enclosed(std::string_view open, Rule inside, std::string_view close);

  Grammar& grammar_;
  Rule space_;
  Rule comma_;
  Rule colon_;
  std::map<char32_t, Rule> characters_;
};

}  // namespace trivet
