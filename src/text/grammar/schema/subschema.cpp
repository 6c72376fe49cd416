#include "text/grammar/schema/subschema.h"

#include "base/fail.h"
#include "base/work_budget.h"
#include "text/strings/utf8.h"

namespace trivet::json_schema {

bool Subschema::has_assertions() const {
  const bool limits_strings = length != Count{} || !patterns.empty() || !formats.empty();
  const bool limits_arrays = item_count != Count{} || !prefix_items.empty() || items != nullptr ||
                             has_unique_items || contains != nullptr || unevaluated_items != nullptr;
  const bool limits_objects = member_count != Count{} || !properties.empty() || !pattern_properties.empty() ||
                              additional_properties != nullptr || property_names != nullptr ||
                              !required.empty() || unevaluated_properties != nullptr;
  return types != JsonTypes::all() || values || excluded || !number_limits.empty() || limits_strings ||
         limits_arrays || limits_objects;
}

std::vector<const Subschema*> Subschema::applied_in_place() const {
  std::vector<const Subschema*> applied{negated, condition, then, otherwise};
  std::erase(applied, nullptr);
  for (const auto* list : {&all_of, &any_of, &one_of})
    applied.insert(applied.end(), list->begin(), list->end());
  for (const auto& dependent : dependents) applied.push_back(dependent.second);
  spend(1 + applied.size());
  return applied;
}

std::vector<const Subschema*> all_applied_in_place(const Subschema& subschema) {
  std::vector<const Subschema*> all{&subschema};
  std::set<const Subschema*> seen{&subschema};
  for (size_t i = 0; i < all.size(); ++i) {
    for (const Subschema* applied : all[i]->applied_in_place()) {
      if (seen.insert(applied).second) all.push_back(applied);
    }
  }
  return all;
}

Subschema& SubschemaStore::add(std::string path) {
  constexpr size_t kWorkForSubschema = 100;
  spend(kWorkForSubschema + path.size() / 4);
  all_.push_back({.path = std::move(path), .number = next_number()});
  return all_.back();
}

std::string member_path(std::string_view path, std::string_view name) {
  constexpr size_t kLongestName = 100;
  name = name.substr(0, kLongestName);
  return fmt::format("{}{}{}", path, path.empty() ? "" : ".", name.substr(0, valid_utf8_prefix(name)));
}

void refuse_keyword(const Subschema& subschema, std::string_view keyword, std::string_view reason) {
  fail("the schema's '{}' at {} {}", keyword, subschema.path, reason);
}

}  // namespace trivet::json_schema
