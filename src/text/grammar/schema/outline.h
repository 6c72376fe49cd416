#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "text/grammar/schema/subschema.h"

namespace trivet::json_schema {

/// A cheap over-approximation of a subschema: the types and constants that valid values can have.
struct Outline {
  JsonTypes types = JsonTypes::all();
  /// Null if they are not listed.
  std::shared_ptr<const Values> values;

  /// From the subschema's own keywords, ignoring applicators such as 'allOf'.
  static Outline of_assertions(const Subschema& subschema);
  void intersect(const Outline& other);
};

/// The intersection of the parts' own outlines.
Outline outline_of_assertions(std::span<const Subschema* const> parts);
Outline outline_of(const Subschema& subschema);
/// The outline of the member with this name in a valid object.
Outline outline_of_member(const Subschema& subschema, std::string_view name);

}  // namespace trivet::json_schema
