#include "text/grammar/schema/negation.h"

#include <utility>

namespace trivet::json_schema {

const Subschema* Negation::of(const Subschema* subschema) {
  if (const auto known = negations_.find(subschema); known != negations_.end()) return known->second;
  Subschema& negation = store_.add(subschema->path);
  negation.negated = subschema;
  negations_[&negation] = subschema;
  return negations_[subschema] = &negation;
}

std::vector<const Subschema*> Negation::violations(const Subschema& subschema) {
  broken_ = &subschema;
  add_scalar_violations(subschema);
  add_array_violations(subschema);
  add_object_violations(subschema);
  add_applicator_violations(subschema);
  return std::exchange(found_, {});
}

Subschema& Negation::add(JsonTypes types) {
  Subschema& violation = store_.add(broken_->path);
  violation.types = types;
  found_.push_back(&violation);
  return violation;
}

void Negation::add_counts_outside(Count count, JsonType type, Count Subschema::*member) {
  if (count.least > 0) add({type}).*member = {.most = count.least - 1};
  if (count.most != Count::kUnlimited) add({type}).*member = {.least = count.most + 1};
}

void Negation::add_scalar_violations(const Subschema& subschema) {
  if (subschema.types != JsonTypes::all()) add(~subschema.types);
  if (subschema.values) add(subschema.types).excluded = subschema.values;
  for (const NumberLimit& limit : subschema.number_limits) {
    Subschema& violation = add(JsonTypes::numbers());
    if (limit.kind != NumberLimit::Kind::MultipleOf) violation.number_limits = {limit.opposite()};
  }
  add_counts_outside(subschema.length, JsonType::String, &Subschema::length);
  for (const regex::Condition& condition : subschema.patterns)
    add({JsonType::String}).patterns = {{condition.pattern, !condition.is_negated}};
  for (const auto& format : subschema.formats) add({JsonType::String}).patterns = {{format.second, true}};
}

void Negation::add_array_violations(const Subschema& subschema) {
  add_counts_outside(subschema.item_count, JsonType::Array, &Subschema::item_count);
  const auto first = static_cast<int>(subschema.prefix_items.size());
  for (int i = 0; i < first; ++i) {
    spend(i);
    Subschema& violation = add({JsonType::Array});
    violation.item_count.least = i + 1;
    violation.prefix_items.assign(i, &store_.add(subschema.path));
    violation.prefix_items.push_back(of(subschema.prefix_items[i]));
  }
  if (subschema.items != nullptr) add({JsonType::Array}).item_count.least = first + 1;
  if (subschema.has_unique_items) add({JsonType::Array}).item_count.least = 2;
  if (subschema.unevaluated_items != nullptr) add({JsonType::Array}).item_count.least = 1;
  if (subschema.contains == nullptr) return;
  Subschema& violation = add({JsonType::Array});
  if (subschema.contains_count == Count{.least = 1}) violation.items = of(subschema.contains);
}

void Negation::add_object_violations(const Subschema& subschema) {
  add_counts_outside(subschema.member_count, JsonType::Object, &Subschema::member_count);
  for (const std::string& name : subschema.required)
    add({JsonType::Object}).properties[name] = of(&store_.add(subschema.path));
  for (const auto& [name, member] : subschema.properties) {
    Subschema& violation = add({JsonType::Object});
    violation.required = {name};
    violation.properties[name] = of(member);
  }
  if (!subschema.pattern_properties.empty() || subschema.additional_properties != nullptr ||
      subschema.property_names != nullptr || subschema.unevaluated_properties != nullptr) {
    add({JsonType::Object}).member_count.least = 1;
  }
}

void Negation::add_applicator_violations(const Subschema& subschema) {
  for (const Subschema* part : subschema.all_of) found_.push_back(of(part));
  if (subschema.negated != nullptr) found_.push_back(subschema.negated);
  for (const auto* options : {&subschema.any_of, &subschema.one_of}) {
    if (options->empty()) continue;
    Subschema& none = add(JsonTypes::all());
    for (const Subschema* option : *options) none.all_of.push_back(of(option));
  }
  // 'oneOf' is also broken by meeting two, of which one is not the last.
  for (size_t i = 0; i + 1 < subschema.one_of.size(); ++i) {
    spend(subschema.one_of.size());
    Subschema& two = add(JsonTypes::all());
    two.all_of = {subschema.one_of[i]};
    two.any_of.assign(subschema.one_of.begin() + static_cast<ptrdiff_t>(i) + 1, subschema.one_of.end());
  }
  if (subschema.then != nullptr) add(JsonTypes::all()).all_of = {subschema.condition, of(subschema.then)};
  if (subschema.otherwise != nullptr)
    add(JsonTypes::all()).all_of = {of(subschema.condition), of(subschema.otherwise)};
  for (const auto& [name, dependent] : subschema.dependents) {
    Subschema& violation = add({JsonType::Object});
    violation.required = {name};
    violation.all_of = {of(dependent)};
  }
}

}  // namespace trivet::json_schema
