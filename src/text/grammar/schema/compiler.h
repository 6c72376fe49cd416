#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "text/grammar/grammar.h"
#include "text/grammar/schema/schema.h"

namespace trivet {

/// How a model writes a call's arguments one by one, each between tags.
struct TaggedSyntax {
  /// One argument. A bare value is a string without quotes or escapes, and any other is JSON.
  std::function<Grammar::Rule(Grammar::Rule name, Grammar::Rule value, bool is_bare)> argument;
  Grammar::Rule separator;
  /// No name holds this.
  std::string name_end;
  /// No bare value holds this. If it is empty, strings are JSON too.
  std::string text_end;
  /// If set, it is the bare value of a string that has no limits.
  std::optional<Grammar::Rule> any_text;
};

/// Builds the rules for the JSON that meets a schema. Each method throws, with the path of the keyword, if
/// the schema is malformed or nothing can meet it.
///
/// Keywords such as 'contains' are beyond the rules, and are left to Schema::check(). value() and arguments()
/// end with a guard that calls it.
class SchemaCompiler {
 public:
  using Rule = Grammar::Rule;

  /// Keeps a reference to the grammar.
  SchemaCompiler(Grammar& grammar, std::shared_ptr<const Schema> schema);
  ~SchemaCompiler();

  Rule value();
  /// As `value`, restricted to objects.
  Rule arguments();
  /// The arguments in a tagged syntax, in any order. Only the caller can parse them, so it must call
  /// Schema::check().
  Rule tagged_arguments(const TaggedSyntax& syntax);

 private:
  class Builder;
  std::unique_ptr<Builder> builder_;
};

}  // namespace trivet
