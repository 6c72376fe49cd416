#pragma once

#include <map>
#include <vector>

#include "text/grammar/schema/subschema.h"

namespace trivet::json_schema {

/// Turns "does not meet this subschema" into subschemas that a grammar can follow.
class Negation {
 public:
  /// Keeps a reference, and adds the subschemas that it makes up.
  explicit Negation(SubschemaStore& store) : store_(store) {}

  /// {"not": subschema}
  const Subschema* of(const Subschema* subschema);
  /// One subschema for each way to violate `subschema`. Every value that violates it meets one of them. Where
  /// a keyword has no simple opposite, some valid values do too, and the final validation catches those.
  std::vector<const Subschema*> violations(const Subschema& subschema);

 private:
  Subschema& add(JsonTypes types);
  void add_counts_outside(Count count, JsonType type, Count Subschema::*member);
  void add_scalar_violations(const Subschema& subschema);
  void add_array_violations(const Subschema& subschema);
  void add_object_violations(const Subschema& subschema);
  void add_applicator_violations(const Subschema& subschema);

  SubschemaStore& store_;
  std::map<const Subschema*, const Subschema*> negations_;
  /// The subschema that violations() is working on, and its results so far.
  const Subschema* broken_ = nullptr;
  std::vector<const Subschema*> found_;
};

}  // namespace trivet::json_schema
