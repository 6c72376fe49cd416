#include "text/grammar/schema/validator.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "base/fail.h"
#include "text/grammar/json/values.h"

namespace trivet::json_schema {
namespace {

constexpr int kMaxCheckDepth = 500;

std::string breaks(std::string_view keyword) { return fmt::format("breaks '{}'", keyword); }

const char* keyword_for(Count count, size_t found, const char* least, const char* most) {
  return std::cmp_less(found, count.least) ? least : most;
}

bool is_pattern(std::string_view text) {
  try {
    return regex::Pattern::read(text) != nullptr;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

std::optional<std::string> Validator::fault(const Subschema& subschema, const Json& value) {
  const Verdict found = check(subschema, value, nullptr);
  if (!found) return std::nullopt;
  const std::string path = found->path.substr(found->path.starts_with('.') ? 1 : 0);
  return fmt::format("{} {}", path.empty() ? "the value" : "'" + path + "'", found->reason);
}

Validator::Verdict Validator::check(const Subschema& subschema, const Json& value, Evaluated* evaluated) {
  spend(4);
  const bool is_kept = evaluated == nullptr && value.is_structured() &&
                       !(subschema.any_of.empty() && subschema.one_of.empty());
  if (is_kept && verdicts_.contains({&subschema, &value})) return verdicts_.at({&subschema, &value});
  if (++depth_ > kMaxCheckDepth)
    fail("the value and its schema are nested deeper than {} levels", kMaxCheckDepth);
  Evaluated own;
  const bool is_tracked = evaluated != nullptr || subschema.unevaluated_items != nullptr ||
                          subschema.unevaluated_properties != nullptr;
  Verdict found = check_assertions(subschema, value, is_tracked ? &own : nullptr);
  if (!found) found = check_applicators(subschema, value, is_tracked ? &own : nullptr);
  if (!found) found = check_unevaluated(subschema, value, own);
  if (!found && evaluated != nullptr) evaluated->merge(own);
  if (is_kept) verdicts_[{&subschema, &value}] = found;
  --depth_;
  return found;
}

Validator::Verdict Validator::check_assertions(const Subschema& subschema, const Json& value,
                                               Evaluated* evaluated) {
  if (!subschema.types.has(type_of(value)))
    return Fault{subschema.types.empty() ? "is not allowed" : breaks("type")};
  if (subschema.values && !subschema.values->contains(canonical_text(value)))
    return Fault{breaks(subschema.values->size() == 1 ? "const" : "enum")};
  if (subschema.excluded && subschema.excluded->contains(canonical_text(value))) return Fault{breaks("not")};
  if (value.is_string()) return check_string(subschema, value.get_ref<const std::string&>());
  if (value.is_array()) return check_array(subschema, value, evaluated);
  if (value.is_object()) return check_object(subschema, value, evaluated);
  for (const NumberLimit& limit : subschema.number_limits) {
    if (value.is_number() && !limit.is_met_by(value)) return Fault{breaks(limit.keyword())};
  }
  return std::nullopt;
}

Validator::Verdict Validator::check_string(const Subschema& subschema, const std::string& text) {
  spend_on_bytes(4 * text.size());
  const auto length = std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; });
  if (!subschema.length.allows(length))
    return Fault{breaks(keyword_for(subschema.length, length, "minLength", "maxLength"))};
  for (const regex::Condition& condition : subschema.patterns) {
    if (matches(condition.pattern, text) == condition.is_negated) return Fault{breaks("pattern")};
  }
  for (const auto& [name, format] : subschema.formats) {
    const bool is_met = name == "regex" ? is_pattern(text) : matches(format, text);
    if (!is_met && asserts_formats(subschema)) return Fault{breaks("format") + ": " + name};
  }
  return std::nullopt;
}

Validator::Verdict Validator::check_array(const Subschema& subschema, const Json& array,
                                          Evaluated* evaluated) {
  if (!subschema.item_count.allows(std::ssize(array)))
    return Fault{breaks(keyword_for(subschema.item_count, array.size(), "minItems", "maxItems"))};
  std::set<std::string> seen;
  int contained = 0;
  for (size_t i = 0; i < array.size(); ++i) {
    spend(1);
    const Subschema* own = i < subschema.prefix_items.size() ? subschema.prefix_items[i] : subschema.items;
    if (Verdict found = own != nullptr ? check(*own, array[i], nullptr) : std::nullopt)
      return Fault{std::move(found->reason), fmt::format("[{}]{}", i, found->path)};
    if (subschema.has_unique_items && !seen.insert(canonical_text(array[i])).second)
      return Fault{breaks("uniqueItems")};
    const bool is_contained = subschema.contains != nullptr && accepts(*subschema.contains, array[i]);
    if (is_contained) ++contained;
    if (evaluated != nullptr && (own != nullptr || is_contained)) evaluated->insert(&array[i]);
  }
  if (subschema.contains != nullptr && !subschema.contains_count.allows(contained))
    return Fault{breaks("contains")};
  return std::nullopt;
}

Validator::Verdict Validator::check_object(const Subschema& subschema, const Json& object,
                                           Evaluated* evaluated) {
  if (!subschema.member_count.allows(std::ssize(object)))
    return Fault{
        breaks(keyword_for(subschema.member_count, object.size(), "minProperties", "maxProperties"))};
  for (const std::string& name : subschema.required) {
    spend(1 + object.size() / 16);
    if (!object.contains(name)) return Fault{"is missing", "." + member_path("", name)};
  }
  for (auto member = object.begin(); member != object.end(); ++member) {
    const auto path = [&] { return "." + member_path("", member.key()); };
    if (subschema.property_names != nullptr && !accepts(*subschema.property_names, member.key()))
      return Fault{breaks("propertyNames"), path()};
    for (const Subschema* own : schemas_of_member(subschema, member.key())) {
      if (Verdict found = check(*own, *member, nullptr))
        return Fault{std::move(found->reason), path() + found->path};
      if (evaluated != nullptr) evaluated->insert(&*member);
    }
  }
  return std::nullopt;
}

Validator::Verdict Validator::check_applicators(const Subschema& subschema, const Json& value,
                                                Evaluated* evaluated) {
  for (const Subschema* part : subschema.all_of) {
    if (Verdict found = check(*part, value, evaluated)) return found;
  }
  const auto is_met = [&](const Subschema* option) { return !check(*option, value, evaluated); };
  // Each option that is met says what it has evaluated, so all are tried where that matters.
  const bool meets_any = evaluated != nullptr ? std::ranges::count_if(subschema.any_of, is_met) > 0
                                              : std::ranges::any_of(subschema.any_of, is_met);
  if (!meets_any && !subschema.any_of.empty()) return Fault{breaks("anyOf")};
  if (!subschema.one_of.empty() && std::ranges::count_if(subschema.one_of, is_met) != 1)
    return Fault{breaks("oneOf")};
  if (subschema.negated != nullptr && accepts(*subschema.negated, value)) return Fault{breaks("not")};
  if (subschema.condition != nullptr) {
    const Subschema* branch = is_met(subschema.condition) ? subschema.then : subschema.otherwise;
    if (Verdict found = branch != nullptr ? check(*branch, value, evaluated) : std::nullopt) return found;
  }
  for (const auto& [name, dependent] : subschema.dependents) {
    spend(1 + value.size() / 16);
    if (Verdict found = value.contains(name) ? check(*dependent, value, evaluated) : std::nullopt)
      return found;
  }
  return std::nullopt;
}

Validator::Verdict Validator::check_unevaluated(const Subschema& subschema, const Json& value,
                                                Evaluated& evaluated) {
  const Subschema* rest = value.is_array() ? subschema.unevaluated_items : subschema.unevaluated_properties;
  if (rest == nullptr || !value.is_structured()) return std::nullopt;
  for (const Json& part : value) {
    spend(1);
    if (evaluated.insert(&part).second && !accepts(*rest, part))
      return Fault{breaks(value.is_array() ? "unevaluatedItems" : "unevaluatedProperties")};
  }
  return std::nullopt;
}

std::vector<const Subschema*> Validator::schemas_of_member(const Subschema& object, const std::string& name) {
  spend(2);
  std::vector<const Subschema*> found;
  if (const auto listed = object.properties.find(name); listed != object.properties.end())
    found.push_back(listed->second);
  for (const auto& [pattern, own] : object.pattern_properties) {
    if (matches(pattern, name)) found.push_back(own);
  }
  if (found.empty() && object.additional_properties != nullptr) found.push_back(object.additional_properties);
  return found;
}

bool Validator::asserts_formats(const Subschema& subschema) {
  if (subschema.patterns.empty() || subschema.formats.empty()) return true;
  if (const auto known = asserts_formats_.find(&subschema); known != asserts_formats_.end())
    return known->second;
  std::vector<regex::Condition> all = subschema.patterns;
  for (const auto& format : subschema.formats) all.push_back({format.second});
  return asserts_formats_[&subschema] = regex::Dfa(all).can_finish(regex::Dfa::kStart, {});
}

bool Validator::matches(const std::shared_ptr<const regex::Pattern>& pattern, std::string_view text) {
  if (pattern->exact) return pattern->exact->is_found_in(text);
  return automata_.try_emplace(pattern, std::vector{regex::Condition{pattern}}).first->second.accepts(text);
}

}  // namespace trivet::json_schema
