#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "text/grammar/schema/subschema.h"

namespace trivet::json_schema {

/// The types and constants that valid values keep to. It is quick to find, and may admit more than they do.
struct Outline {
  JsonTypes types = JsonTypes::all();
  /// Null if they are not listed.
  std::shared_ptr<const Values> values;

  /// Of the subschema's own keywords.
  static Outline of_assertions(const Subschema& subschema);
  void intersect(const Outline& other);
};

/// Of the subschemas' own keywords together.
Outline outline_of_assertions(std::span<const Subschema* const> parts);
Outline outline_of(const Subschema& subschema);
/// Of the member with this name, in a valid object.
Outline outline_of_member(const Subschema& subschema, std::string_view name);

}  // namespace trivet::json_schema
