#include "text/grammar/schema/shape.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "text/grammar/json/values.h"

namespace trivet::json_schema {
namespace {

/// Constraints beyond these limits are left to the final validation.
constexpr size_t kMaxNamePatterns = 16;
constexpr size_t kMaxKindsOfOthers = 64;
constexpr size_t kMaxExcludedNumbers = 16;

const Values& json_words() {
  static const Values kWords{{"null", std::make_shared<const Json>()},
                             {"true", std::make_shared<const Json>(true)},
                             {"false", std::make_shared<const Json>(false)}};
  return kWords;
}

std::vector<const Json*> excluded_by(const Conjunction& parts, JsonTypes types) {
  std::vector<const Json*> found;
  for (const Subschema* part : parts) {
    if (!part->excluded) continue;
    spend(part->excluded->size());
    for (const auto& entry : *part->excluded) {
      if (types.has(type_of(*entry.second))) found.push_back(entry.second.get());
    }
  }
  return found;
}

/// The place from which 'unevaluatedItems' surely applies, or none.
std::optional<size_t> first_unevaluated_item(const Subschema& subschema) {
  if (subschema.unevaluated_items == nullptr) return std::nullopt;
  size_t first = 0;
  for (const Subschema* applied : all_applied_in_place(subschema)) {
    const bool has_own = applied != &subschema && applied->unevaluated_items != nullptr;
    if (has_own || applied->items != nullptr || applied->contains != nullptr) return std::nullopt;
    first = std::max(first, applied->prefix_items.size());
  }
  return first;
}

ArrayShape merge_arrays(const Conjunction& parts) {
  ArrayShape array;
  for (const Subschema* part : parts) {
    const size_t listed = std::max(part->prefix_items.size(), first_unevaluated_item(*part).value_or(0));
    array.first.resize(std::max(array.first.size(), listed));
  }
  for (const Subschema* part : parts) {
    spend(1 + array.first.size());
    array.count.narrow(part->item_count);
    array.is_unique = array.is_unique || part->has_unique_items;
    if (part->contains != nullptr && part->contains_count.least > 0) {
      array.count.narrow({.least = part->contains_count.least});
      array.contained.push_back(part->contains);
    }
    for (size_t i = 0; i < part->prefix_items.size(); ++i) array.first[i].push_back(part->prefix_items[i]);
    const std::optional<size_t> unevaluated = first_unevaluated_item(*part);
    const Subschema* rest = unevaluated ? part->unevaluated_items : part->items;
    if (rest == nullptr) continue;
    for (size_t i = unevaluated.value_or(part->prefix_items.size()); i < array.first.size(); ++i)
      array.first[i].push_back(rest);
    array.rest.push_back(rest);
  }
  return array;
}

}  // namespace

const std::vector<const Shape*>& Shapes::of(const Conjunction& subschemas) {
  spend(4 + subschemas.size());
  if (const auto known = options_.find(subschemas); known != options_.end()) return known->second;
  std::vector<const Shape*> options;
  for (const Conjunction& parts : alternatives_.of(subschemas)) {
    if (!shapes_.contains(parts)) shapes_.emplace(parts, merge(parts));
    options.push_back(&shapes_.at(parts));
  }
  return options_[subschemas] = std::move(options);
}

const std::shared_ptr<regex::Dfa>& Shapes::automaton(const std::vector<regex::Condition>& conditions) {
  std::shared_ptr<regex::Dfa>& dfa = automata_[conditions];
  if (!dfa) dfa = std::make_shared<regex::Dfa>(conditions);
  return dfa;
}

bool Shapes::has_strings(const StringShape& string) {
  return !string.length.is_empty() &&
         automaton(string.conditions)->can_finish(regex::Dfa::kStart, string.length);
}

Shape Shapes::merge(const Conjunction& parts) {
  constexpr size_t kWorkForShape = 50;
  spend(kWorkForShape);
  const Outline outline = outline_of_assertions(parts);
  Shape shape{.path = parts.empty() ? "" : parts.front()->path, .types = outline.types};
  if (outline.values) {
    const auto lists_values = [](const Subschema* part) { return part->values != nullptr; };
    // Use the subschema's own list, which outlives this call; the intersection does not.
    shape.values = values_meeting(parts, *(*std::ranges::find_if(parts, lists_values))->values);
    return shape;
  }
  const auto has_properties = [](const Subschema* part) { return !part->properties.empty(); };
  shape.implies_object = shape.types == JsonTypes::all() && std::ranges::any_of(parts, has_properties);
  shape.words = values_meeting(parts, json_words());
  if (!(shape.types & JsonTypes::numbers()).empty())
    shape.numbers = merge_numbers(parts, /*is_integer=*/!shape.types.has(JsonType::Fraction));
  if (shape.types.has(JsonType::String)) shape.string = merge_strings(parts);
  if (shape.types.has(JsonType::Array)) shape.array = merge_arrays(parts);
  if (shape.types.has(JsonType::Object)) shape.object = merge_objects(parts);
  return shape;
}

std::vector<const Json*> Shapes::values_meeting(const Conjunction& parts, const Values& values) {
  std::vector<const Json*> found;
  for (const auto& entry : values) {
    const Json& value = *entry.second;
    if (std::ranges::all_of(parts, [&](const Subschema* part) { return validator_.accepts(*part, value); }))
      found.push_back(&value);
  }
  return found;
}

std::vector<std::shared_ptr<NumberAutomaton>> Shapes::merge_numbers(const Conjunction& parts,
                                                                    bool is_integer) {
  std::vector<NumberLimit> limits;
  for (const Subschema* part : parts)
    limits.insert(limits.end(), part->number_limits.begin(), part->number_limits.end());
  std::vector<const Json*> holes = excluded_by(parts, JsonTypes::numbers());
  holes.resize(std::min(holes.size(), kMaxExcludedNumbers));
  std::ranges::sort(holes, {}, [](const Json* hole) { return hole->get<double>(); });

  std::vector<std::shared_ptr<NumberAutomaton>> ranges;
  for (size_t i = 0; i <= holes.size(); ++i) {
    std::pair key{limits, is_integer};
    if (i > 0) key.first.push_back({NumberLimit::Kind::ExclusiveMinimum, decimal_text(*holes[i - 1])});
    if (i < holes.size()) key.first.push_back({NumberLimit::Kind::ExclusiveMaximum, decimal_text(*holes[i])});
    if (!numbers_.contains(key)) numbers_[key] = NumberAutomaton::of(key.first, is_integer);
    if (numbers_[key]) ranges.push_back(numbers_[key]);
  }
  return ranges;
}

StringShape Shapes::merge_strings(const Conjunction& parts) {
  StringShape string;
  std::vector<std::string> excluded;
  for (const Json* text : excluded_by(parts, {JsonType::String}))
    excluded.push_back(text->get<std::string>());
  if (!excluded.empty()) string.conditions.push_back({regex::Pattern::one_of(excluded), /*is_negated=*/true});
  try {
    for (const Subschema* part : parts) {
      string.length.narrow(part->length);
      string.conditions.insert(string.conditions.end(), part->patterns.begin(), part->patterns.end());
      if (!validator_.asserts_formats(*part)) continue;
      for (const auto& format : part->formats) string.conditions.push_back({format.second});
    }
    has_strings(string);  // Builds the automaton here, where the path is known.
  } catch (const Error& error) {
    if (string.conditions.empty()) throw;
    refuse_keyword(*parts.front(), "pattern", fmt::format("is too costly: {}", error.what()));
  }
  return string;
}

/// 'unevaluatedProperties' surely applies to the members that no subschema of the same value speaks of.
const Subschema* Shapes::additional_for_unevaluated(const Subschema& subschema) {
  Subschema& closed = store_.add(subschema.path);
  closed.additional_properties = subschema.unevaluated_properties;
  const Subschema* anything = &store_.add(subschema.path);
  for (const Subschema* applied : all_applied_in_place(subschema)) {
    spend(4 * applied->properties.size());
    const bool has_own = applied != &subschema && applied->unevaluated_properties != nullptr;
    if (has_own || applied->additional_properties != nullptr) return anything;
    for (const auto& property : applied->properties) closed.properties[property.first] = anything;
    for (const auto& entry : applied->pattern_properties)
      closed.pattern_properties.emplace_back(entry.first, anything);
  }
  return &closed;
}

ObjectShape Shapes::merge_objects(Conjunction parts) {
  for (const Subschema* part : Conjunction(parts)) {
    if (part->unevaluated_properties != nullptr) parts.push_back(additional_for_unevaluated(*part));
  }
  ObjectShape object;
  Conjunction name_schemas;
  for (const Subschema* part : parts) {
    spend(4 * (part->properties.size() + part->required.size()));
    object.count.narrow(part->member_count);
    for (const auto& property : part->properties) object.members[property.first];
    for (const std::string& name : part->required) object.members[name].is_required = true;
    if (part->property_names != nullptr) name_schemas.push_back(part->property_names);
    object.expects_others = object.expects_others || part->additional_properties != nullptr ||
                            !part->pattern_properties.empty() || part->property_names != nullptr;
  }

  // Names that 'propertyNames' lists become members, so that the grammar knows when none is left.
  std::vector<StringShape> open_names;
  for (const Conjunction& name_parts : alternatives_.of(name_schemas)) {
    const Outline outline = outline_of_assertions(name_parts);
    if (!outline.types.has(JsonType::String)) continue;
    if (!outline.values) open_names.push_back(merge_strings(name_parts));
    for (const Json* name :
         outline.values ? values_meeting(name_parts, *outline.values) : std::vector<const Json*>()) {
      if (name->is_string()) object.members[name->get<std::string>()];
    }
  }

  std::vector<std::string> listed;
  for (auto& [name, member] : object.members) {
    listed.push_back(name);
    for (const Subschema* part : parts) {
      for (const Subschema* own : validator_.schemas_of_member(*part, name)) member.value.push_back(own);
    }
    for (const Subschema* own : name_schemas)
      member.is_name_allowed = member.is_name_allowed && validator_.accepts(*own, name);
  }
  if (std::ranges::any_of(parts, &Subschema::is_closed)) return object;
  for (StringShape& names : open_names) {
    if (!listed.empty()) names.conditions.push_back({regex::Pattern::one_of(listed), /*is_negated=*/true});
    for (ObjectShape::Others& others : other_members(parts, names))
      object.others.push_back(std::move(others));
  }
  return object;
}

/// Splits the names by each pattern of 'patternProperties', so that all names of a kind have the same
/// schemas.
std::vector<ObjectShape::Others> Shapes::other_members(const Conjunction& parts, const StringShape& names) {
  if (!has_strings(names)) return {};
  std::vector<ObjectShape::Others> kinds{{names}};
  for (const Subschema* part : parts) {
    if (part->pattern_properties.size() > kMaxNamePatterns) continue;
    // Each with whether a pattern of this part has matched.
    std::vector<std::pair<ObjectShape::Others, bool>> split;
    for (const ObjectShape::Others& kind : kinds) split.emplace_back(kind, false);
    for (const auto& [pattern, own] : part->pattern_properties) {
      for (const auto& [kind, has_matched] : std::exchange(split, {})) {
        for (const bool is_negated : {false, true}) {
          ObjectShape::Others narrower = kind;
          narrower.name.conditions.push_back({pattern, is_negated});
          if (!is_negated) narrower.value.push_back(own);
          if (has_strings(narrower.name)) split.emplace_back(std::move(narrower), has_matched || !is_negated);
        }
      }
      if (split.size() > kMaxKindsOfOthers) return kinds;
    }
    kinds.clear();
    for (auto& [kind, has_matched] : split) {
      if (!has_matched && part->additional_properties != nullptr)
        kind.value.push_back(part->additional_properties);
      kinds.push_back(std::move(kind));
    }
  }
  return kinds;
}

}  // namespace trivet::json_schema
