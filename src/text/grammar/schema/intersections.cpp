#include "text/grammar/schema/intersections.h"

#include <algorithm>

#include "base/work_budget.h"

namespace trivet::json_schema {
namespace {

using IntersectedParts = std::vector<const Subschema*>;

bool only_applies(const Subschema& part, const IntersectedParts& applied) {
  return !part.has_assertions() && !applied.empty() && part.applied_in_place() == applied;
}

bool is_union(const Subschema* part) {
  return only_applies(*part, part->any_of) || only_applies(*part, part->one_of);
}

bool is_object_part(const Subschema* part) {
  return part->is_closed() || (part->types == JsonTypes{JsonType::Object} && !part->properties.empty());
}

/// The parts, with references and nested 'allOf's expanded.
IntersectedParts flattened(IntersectedParts work) {
  IntersectedParts parts;
  while (!work.empty()) {
    const Subschema& part = *work.back();
    work.pop_back();
    spend(1 + 4 * (part.properties.size() + part.required.size()));
    if (!part.has_assertions() && part.applied_in_place() == part.all_of) {
      work.insert(work.end(), part.all_of.begin(), part.all_of.end());
    } else {
      parts.push_back(&part);
    }
  }
  return parts;
}

/// Returns whether one of the parts forbade a required member, and so they had to be changed.
bool join_parts(IntersectedParts& parts, SubschemaStore& store) {
  if (parts.size() < 2 || !std::ranges::all_of(parts, is_object_part)) return false;
  std::set<std::string> listed;
  std::set<std::string> required;
  for (const Subschema* part : parts) {
    for (const auto& property : part->properties) listed.insert(property.first);
    required.insert(part->required.begin(), part->required.end());
  }
  const auto forbids_required = [&](const Subschema* part) {
    spend(required.size());
    const auto is_unlisted = [&](const std::string& name) { return !part->properties.contains(name); };
    return part->is_closed() && std::ranges::any_of(required, is_unlisted);
  };
  if (std::ranges::none_of(parts, forbids_required)) return false;

  const Subschema* anything = &store.add(parts.front()->path);
  for (const Subschema*& part : parts) {
    if (!part->is_closed()) continue;
    spend(4 * listed.size());
    Subschema& joined = store.add(part->path);
    const int number = joined.number;
    joined = *part;
    joined.number = number;
    for (const std::string& name : listed) joined.properties.emplace(name, anything);
    part = &joined;
  }
  return true;
}

/// The union of each branch's intersection with `others`. Null if none of those has to be joined.
const Subschema* join_branches(const Subschema& choice, const IntersectedParts& others,
                               SubschemaStore& store) {
  Subschema& joined = store.add(choice.path);
  bool has_changed = false;
  for (const Subschema* branch : choice.applied_in_place()) {
    Subschema& form = store.add(branch->path);
    form.all_of = others;
    form.all_of.push_back(branch);
    form.all_of = flattened(form.all_of);
    has_changed = join_parts(form.all_of, store) || has_changed;
    (choice.any_of.empty() ? joined.one_of : joined.any_of).push_back(&form);
  }
  return has_changed ? &joined : nullptr;
}

}  // namespace

void join_closed_objects(Subschema& whole, SubschemaStore& store) {
  IntersectedParts parts = flattened(whole.all_of);
  const auto found = std::ranges::find_if(parts, is_union);
  if (found == parts.end()) {
    if (join_parts(parts, store)) whole.all_of = parts;
    return;
  }
  const Subschema& choice = **found;
  parts.erase(found);
  if (parts.empty() || !std::ranges::all_of(parts, is_object_part)) return;
  if (const Subschema* joined = join_branches(choice, parts, store)) whole.all_of = {joined};
}

}  // namespace trivet::json_schema
