#include "text/grammar/schema/outline.h"

#include <functional>
#include <nlohmann/json.hpp>

#include "text/grammar/json/values.h"

namespace trivet::json_schema {
namespace {

/// Joins what `own` says of each subschema, by 'allOf', 'anyOf' and 'oneOf'. A union keeps only the types.
Outline combined(const Subschema& subschema, const std::function<Outline(const Subschema&)>& own) {
  spend(2);
  Outline outline = own(subschema);
  for (const Subschema* part : subschema.all_of) outline.intersect(combined(*part, own));
  for (const auto* options : {&subschema.any_of, &subschema.one_of}) {
    Outline either{options->empty() ? JsonTypes::all() : JsonTypes{}};
    for (const Subschema* option : *options) either.types = either.types | combined(*option, own).types;
    outline.intersect(either);
  }
  return outline;
}

}  // namespace

Outline Outline::of_assertions(const Subschema& subschema) {
  Outline outline{subschema.types, subschema.values};
  if (!outline.values) return outline;
  spend(1 + outline.values->size() / 4);
  JsonTypes listed;
  for (const auto& entry : *outline.values) listed = listed | JsonTypes{type_of(*entry.second)};
  outline.types = outline.types & listed;
  return outline;
}

void Outline::intersect(const Outline& other) {
  types = types & other.types;
  if (!values) values = other.values;
  if (!other.values || other.values == values) return;
  Values common;
  for (const auto& entry : *values) {
    spend(2 + entry.first.size() / 64);
    if (other.values->contains(entry.first)) common.insert(entry);
  }
  if (common.empty()) types = {};
  values = std::make_shared<const Values>(std::move(common));
}

Outline outline_of_assertions(std::span<const Subschema* const> parts) {
  Outline outline;
  for (const Subschema* part : parts) outline.intersect(Outline::of_assertions(*part));
  return outline;
}

Outline outline_of(const Subschema& subschema) { return combined(subschema, Outline::of_assertions); }

Outline outline_of_member(const Subschema& subschema, std::string_view name) {
  return combined(subschema, [&](const Subschema& object) -> Outline {
    if (!object.types.has(JsonType::Object)) return {JsonTypes{}};
    if (const auto listed = object.properties.find(name); listed != object.properties.end())
      return outline_of(*listed->second);
    if (object.additional_properties == nullptr) return {};
    Outline either = outline_of(*object.additional_properties);
    for (const auto& entry : object.pattern_properties)
      either = {either.types | outline_of(*entry.second).types};
    return either;
  });
}

}  // namespace trivet::json_schema
