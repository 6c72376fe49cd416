#pragma once

#include <map>
#include <vector>

#include "text/grammar/schema/negation.h"
#include "text/grammar/schema/outline.h"
#include "text/grammar/schema/subschema.h"

namespace trivet::json_schema {

/// Subschemas that one value must all meet. With none, any value does.
using Conjunction = std::vector<const Subschema*>;

/// Expands 'allOf', 'anyOf', 'oneOf', 'not', 'if' and dependencies, into disjunctive normal form.
class Alternatives {
 public:
  /// Keeps a reference, and adds the subschemas that it makes up.
  explicit Alternatives(SubschemaStore& store) : store_(store), negation_(store) {}

  /// A valid value meets the assertions of all subschemas in one of these, each of which is sorted by number.
  /// If there would be too many, the result is an over-approximation, and the final validation catches the
  /// rest.
  std::vector<Conjunction> of(const Conjunction& subschemas);

 private:
  using Union = std::vector<Conjunction>;

  const Union& expanded(const Subschema* subschema);
  Union expand(const Subschema& subschema);
  Union any_of(const std::vector<const Subschema*>& options);
  Union exactly_one_of(const Subschema& subschema);
  Union of_types(JsonTypes types, const std::string& path);

  SubschemaStore& store_;
  Negation negation_;
  std::map<const Subschema*, Union> known_;
  std::map<JsonTypes, const Subschema*> typed_;
};

}  // namespace trivet::json_schema
