#include "text/grammar/schema/alternatives.h"

#include <algorithm>
#include <iterator>
#include <set>

namespace trivet::json_schema {
namespace {

using Conjunctions = std::vector<Conjunction>;

/// Limits on the product of two unions: its size, and the pairs examined.
constexpr size_t kMaxProducts = 128;
constexpr size_t kMaxPairs = 4096;

bool has_lower_number(const Subschema* first, const Subschema* second) {
  return first->number < second->number;
}

Conjunction both_of(const Conjunction& first, const Conjunction& second) {
  spend(2 + first.size() + second.size());
  Conjunction both;
  std::ranges::set_union(first, second, std::back_inserter(both), has_lower_number);
  return both;
}

/// The types of the values that may meet both. Objects are told apart by a required member, such as a tag.
JsonTypes overlap_of(const Conjunction& first, const Conjunction& second) {
  const Conjunction parts = both_of(first, second);
  const JsonTypes types = outline_of_assertions(parts).types;
  if (!types.has(JsonType::Object)) return types;
  for (const Subschema* demanding : parts) {
    for (const std::string& name : demanding->required) {
      Outline member;
      for (const Subschema* part : parts) {
        spend(1);
        const auto listed = part->properties.find(name);
        const Subschema* rest = part->pattern_properties.empty() ? part->additional_properties : nullptr;
        const Subschema* own = listed != part->properties.end() ? listed->second : rest;
        if (own != nullptr) member.intersect(outline_of(*own));
      }
      if (member.types.empty()) return types & ~JsonTypes{JsonType::Object};
    }
  }
  return types;
}

/// One alternative that admits all that several do.
Conjunction common_parts(const Conjunctions& options) {
  Conjunction common = options.front();
  for (const Conjunction& option : options) {
    spend(1 + common.size());
    std::erase_if(common, [&](const Subschema* part) {
      return !std::ranges::binary_search(option, part, has_lower_number);
    });
  }
  return common;
}

void append_options(const Conjunctions& more, Conjunctions& options) {
  spend(1 + 4 * more.size());
  options.insert(options.end(), more.begin(), more.end());
}

Conjunctions product_of(const Conjunctions& first, const Conjunctions& second) {
  const Conjunctions& larger = first.size() >= second.size() ? first : second;
  const Conjunctions& smaller = first.size() >= second.size() ? second : first;
  const auto coarser = [&] { return product_of(larger, {common_parts(smaller)}); };
  if (smaller.size() > 1 && larger.size() * smaller.size() > kMaxPairs) return coarser();
  Conjunctions products;
  std::set<Conjunction> seen;
  for (const Conjunction& one : larger) {
    for (const Conjunction& other : smaller) {
      const bool is_trivial = one.empty() || other.empty();
      if (!is_trivial && overlap_of(one, other).empty()) continue;
      if (Conjunction both = both_of(one, other); seen.insert(both).second)
        products.push_back(std::move(both));
    }
  }
  return products.size() > std::max(kMaxProducts, larger.size()) ? coarser() : products;
}

}  // namespace

std::vector<Conjunction> Alternatives::of(const Conjunction& subschemas) {
  Union options{{}};
  for (const Subschema* subschema : subschemas) options = product_of(options, expanded(subschema));
  return options;
}

const Alternatives::Union& Alternatives::expanded(const Subschema* subschema) {
  if (const auto known = known_.find(subschema); known != known_.end()) return known->second;
  Union options = expand(*subschema);
  return known_[subschema] = std::move(options);
}

Alternatives::Union Alternatives::expand(const Subschema& subschema) {
  if (subschema.types.empty()) return {};
  Union options{subschema.has_assertions() ? Conjunction{&subschema} : Conjunction{}};
  const auto narrow = [&](const Union& more) { options = product_of(options, more); };
  for (const Subschema* part : subschema.all_of) narrow(expanded(part));
  if (!subschema.any_of.empty()) narrow(any_of(subschema.any_of));
  if (!subschema.one_of.empty()) narrow(exactly_one_of(subschema));
  if (subschema.negated != nullptr) narrow(any_of(negation_.violations(*subschema.negated)));
  if (subschema.then != nullptr || subschema.otherwise != nullptr) {
    Conjunction met{subschema.condition, subschema.then};
    Conjunction unmet{negation_.of(subschema.condition), subschema.otherwise};
    std::erase(met, nullptr);
    std::erase(unmet, nullptr);
    Union either = of(met);
    append_options(of(unmet), either);
    narrow(either);
  }
  for (const auto& [name, dependent] : subschema.dependents) {
    Subschema& present = store_.add(subschema.path);
    present.types = {JsonType::Object};
    present.required = {name};
    Union either = of({&present, dependent});
    append_options(expanded(negation_.of(&present)), either);
    narrow(either);
  }
  return options;
}

Alternatives::Union Alternatives::any_of(const std::vector<const Subschema*>& options) {
  Union all;
  for (const Subschema* option : options) append_options(expanded(option), all);
  return all;
}

/// Each option, without the values of the others. Most pairs have none in common, and need no negation.
Alternatives::Union Alternatives::exactly_one_of(const Subschema& subschema) {
  // A 'oneOf' of distinct constants can be long, and needs no pairwise check.
  std::set<std::string> constants;
  const auto has_new_constants = [&](const Subschema* option) {
    const std::shared_ptr<const Values> values = outline_of(*option).values;
    return values && std::ranges::all_of(
                         *values, [&](const auto& entry) { return constants.insert(entry.first).second; });
  };
  if (std::ranges::all_of(subschema.one_of, has_new_constants)) return any_of(subschema.one_of);

  Union all;
  for (size_t own = 0; own < subschema.one_of.size(); ++own) {
    Union options = expanded(subschema.one_of[own]);
    for (size_t other = 0; other < subschema.one_of.size(); ++other) {
      if (other == own) continue;
      JsonTypes overlap;
      for (const Conjunction& first : expanded(subschema.one_of[own])) {
        for (const Conjunction& second : expanded(subschema.one_of[other]))
          overlap = overlap | overlap_of(first, second);
      }
      if (overlap.empty()) continue;
      Union outside =
          product_of(of_types(overlap, subschema.path), expanded(negation_.of(subschema.one_of[other])));
      append_options(of_types(~overlap, subschema.path), outside);
      options = product_of(options, outside);
    }
    append_options(options, all);
  }
  return all;
}

Alternatives::Union Alternatives::of_types(JsonTypes types, const std::string& path) {
  if (!typed_.contains(types)) {
    Subschema& typed = store_.add(path);
    typed.types = types;
    typed_[types] = &typed;
  }
  return expanded(typed_[types]);
}

}  // namespace trivet::json_schema
