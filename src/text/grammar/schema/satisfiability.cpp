#include "text/grammar/schema/satisfiability.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "text/grammar/json/values.h"

namespace trivet::json_schema {
namespace {

constexpr int kMaxUniqueValues = 256;

constexpr std::array kTypesToTry{JsonType::Null,   JsonType::Boolean, JsonType::Integer, JsonType::Fraction,
                                 JsonType::String, JsonType::Array,   JsonType::Object};

std::string obstacle_at(std::string_view path, std::string_view reason) {
  spend_on_characters(path.size() + reason.size());
  return fmt::format("no value meets the schema at {}: {}", path, reason);
}

std::string obstacle_at(const Conjunction& subschemas, std::string_view reason) {
  return obstacle_at(subschemas.empty() ? "its root" : subschemas.front()->path, reason);
}

}  // namespace

/// Recursion makes this a least fixed point. A search assumes that nothing meets a subschema that it is still
/// within, and is repeated while it finds more that can be met.
Satisfiability::Obstacle Satisfiability::obstacle(const Conjunction& subschemas, JsonTypes types) {
  const Question question{subschemas, types};
  if (depth_ > 0) return search(question);
  for (;;) {
    const size_t known = settled_.size();
    Obstacle found = search(question);
    const bool has_learned = settled_.size() > known;
    if (!has_learned) settled_.merge(tentative_);
    tentative_.clear();
    if (!found || !has_learned) return found;
  }
}

Satisfiability::Obstacle Satisfiability::search(const Question& question) {
  spend(4);
  for (const auto* answers : {&settled_, &tentative_}) {
    if (const auto known = answers->find(question); known != answers->end()) return known->second;
  }
  const auto& [subschemas, types] = question;
  if (++depth_ > kMaxSchemaDepth)
    refuse_keyword(*subschemas.at(0), "$ref",
                   fmt::format("leads through more than {} levels", kMaxSchemaDepth));
  tentative_[question] = obstacle_at(subschemas, "by '$ref' it must hold itself without end");
  const std::vector<const Shape*>& options = shapes_.of(subschemas);
  Obstacle found =
      obstacle_at(subschemas, "it is false, or its 'type', 'enum', 'allOf', 'oneOf' or 'not' leaves none");
  for (auto option = options.begin(); found && option != options.end(); ++option) {
    Obstacle own = obstacle_of_shape(**option, types);
    if (!own || option == options.begin()) found = std::move(own);
  }
  --depth_;
  return (found ? tentative_ : settled_)[question] = found;
}

Satisfiability::Obstacle Satisfiability::obstacle_of_shape(const Shape& shape, JsonTypes types) {
  Obstacle found = obstacle_at(shape.path, "its 'type' is not the one needed here");
  for (const JsonType type : kTypesToTry) {
    if (found && (shape.types & types).has(type)) found = obstacle_of_type(shape, type);
  }
  return found;
}

JsonTypes Satisfiability::possible_types(const Shape& shape, JsonTypes types) {
  JsonTypes possible;
  for (const JsonType type : kTypesToTry) {
    if (shape.types.has(type) && !obstacle_of_type(shape, type)) possible = possible | JsonTypes{type};
  }
  return types &
         (shape.implies_object && possible.has(JsonType::Object) ? JsonTypes{JsonType::Object} : possible);
}

Satisfiability::Obstacle Satisfiability::obstacle_of_type(const Shape& shape, JsonType type) {
  const auto unless = [&](bool is_possible, std::string_view reason) {
    return is_possible ? Obstacle() : obstacle_at(shape.path, reason);
  };
  const auto has_type = [&](const Json* value) {
    spend(1);
    return type_of(*value) == type;
  };
  if (shape.values)
    return unless(std::ranges::any_of(*shape.values, has_type),
                  "no value of its 'enum' or 'const' meets the rest");
  if (type == JsonType::Array) return obstacle_of_array(shape);
  if (type == JsonType::Object) return obstacle_of_object(shape);
  if (type == JsonType::String)
    return unless(shapes_.has_strings(shape.string),
                  "no string suits its 'pattern', 'format', 'minLength' and 'maxLength'");
  if (type == JsonType::Integer || type == JsonType::Fraction)
    return unless(!shape.numbers.empty(), "no number suits its 'minimum', 'maximum' and 'multipleOf'");
  return unless(std::ranges::any_of(shape.words, has_type), "its 'not' or 'oneOf' leaves none");
}

Satisfiability::Obstacle Satisfiability::obstacle_of_array(const Shape& shape) {
  const ArrayShape& array = shape.array;
  if (array.count.is_empty()) return obstacle_at(shape.path, "its 'minItems' is above its 'maxItems'");
  for (int i = 0; i < array.count.least && i <= std::ssize(array.first); ++i) {
    if (Obstacle found = obstacle(i < std::ssize(array.first) ? array.first[i] : array.rest)) return found;
  }
  for (const Subschema* contained : array.contained) {
    Conjunction item = array.first.empty() ? array.rest : Conjunction();
    item.push_back(contained);
    if (Obstacle found = obstacle(item)) return found;
  }
  const std::optional<std::vector<Json>> values = array.count.least > 1 ? few_values(array) : std::nullopt;
  if (values && std::ssize(*values) < array.count.least)
    return obstacle_at(shape.path, "with 'uniqueItems' there are fewer values than its 'minItems'");
  return std::nullopt;
}

Count Satisfiability::possible_count(const ArrayShape& array) {
  for (int i = 0; i < array.count.most && i <= std::ssize(array.first); ++i) {
    if (obstacle(i < std::ssize(array.first) ? array.first[i] : array.rest)) return {array.count.least, i};
  }
  return array.count;
}

std::optional<std::vector<Json>> Satisfiability::few_values(const ArrayShape& array) {
  if (!array.is_unique || !array.first.empty()) return std::nullopt;
  std::map<std::string, Json> distinct;
  for (const Shape* item : shapes_.of(array.rest)) {
    const JsonTypes unbounded{JsonType::String, JsonType::Array, JsonType::Object};
    if (!item->values && !(item->types & unbounded).empty()) return std::nullopt;
    for (const Json* value : item->values.value_or(item->words))
      distinct.emplace(canonical_text(*value), *value);
    for (const auto& range : item->numbers) {
      const std::optional<std::vector<int64_t>> integers = range->few_integers(kMaxUniqueValues);
      if (!integers) return std::nullopt;
      for (const int64_t integer : *integers) distinct.emplace(canonical_text(integer), integer);
    }
    if (distinct.size() > kMaxUniqueValues) return std::nullopt;
  }
  std::vector<Json> values;
  for (auto& entry : distinct) values.push_back(std::move(entry.second));
  return values;
}

Satisfiability::Obstacle Satisfiability::obstacle_of_object(const Shape& shape) {
  const ObjectShape& object = shape.object;
  int count = 0;
  for (const auto& [name, member] : object.members) {
    spend(1);
    if (!member.is_required) continue;
    ++count;
    const auto is_false = [](const Subschema* own) { return own->types.empty(); };
    if (!member.is_name_allowed || std::ranges::any_of(member.value, is_false))
      return obstacle_at(shape.path,
                         fmt::format("'{}' is 'required', but is not allowed", member_path("", name)));
    if (Obstacle found = obstacle(member.value)) return found;
  }
  if (std::max(count, object.count.least) > object.count.most)
    return obstacle_at(shape.path, "its 'maxProperties' is below its 'minProperties' or what is 'required'");
  for (auto entry = object.members.begin(); count < object.count.least && entry != object.members.end();
       ++entry) {
    if (!entry->second.is_required && is_possible(entry->second)) ++count;
  }
  const auto is_met = [&](const ObjectShape::Others& others) { return !obstacle(others.value); };
  if (count >= object.count.least || std::ranges::any_of(object.others, is_met)) return std::nullopt;
  return obstacle_at(shape.path, "it allows fewer members than its 'minProperties'");
}

}  // namespace trivet::json_schema
