#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "text/grammar/regex/dfa.h"
#include "text/grammar/schema/alternatives.h"
#include "text/grammar/schema/validator.h"

namespace trivet::json_schema {

struct StringShape {
  std::vector<regex::Condition> conditions;
  Count length;

  auto operator<=>(const StringShape&) const = default;  // NOLINT(modernize-use-nullptr)
};

struct ArrayShape {
  std::vector<Conjunction> first;
  Conjunction rest;
  Count count;
  bool is_unique = false;
  /// From 'contains': some item must meet each of these.
  std::vector<const Subschema*> contained;
};

struct ObjectShape {
  struct Member {
    Conjunction value;
    bool is_required = false;
    /// Whether 'propertyNames' allows the name.
    bool is_name_allowed = true;
  };
  /// Members with names that are not listed.
  struct Others {
    StringShape name;
    Conjunction value;
  };

  std::map<std::string, Member> members;
  std::vector<Others> others;
  /// Whether a keyword describes unlisted members, rather than just permitting them by default.
  bool expects_others = false;
  Count count;
};

/// The assertions of one alternative, merged for each type.
struct Shape {
  std::string path;
  JsonTypes types;
  /// Whether it describes an object, but does not say that the value is one.
  bool implies_object = false;
  /// If set, the value is one of these, which meet all the rest.
  std::optional<std::vector<const Json*>> values;
  /// Of null, true and false, those that it allows.
  std::vector<const Json*> words;
  /// A number is in one of these. None if it allows no number.
  std::vector<std::shared_ptr<NumberAutomaton>> numbers;
  StringShape string;
  ArrayShape array;
  ObjectShape object;
};

/// Makes the shapes of a schema as they are asked for. References to them stay valid.
class Shapes {
 public:
  /// The subschemas that it makes up are numbered from `first_number`.
  explicit Shapes(int first_number) : store_(first_number) {}

  /// A valid value has one of these.
  const std::vector<const Shape*>& of(const Conjunction& subschemas);
  const std::shared_ptr<regex::Dfa>& automaton(const std::vector<regex::Condition>& conditions);
  bool has_strings(const StringShape& string);

 private:
  Shape merge(const Conjunction& parts);
  std::vector<const Json*> values_meeting(const Conjunction& parts, const Values& values);
  std::vector<std::shared_ptr<NumberAutomaton>> merge_numbers(const Conjunction& parts, bool is_integer);
  StringShape merge_strings(const Conjunction& parts);
  ObjectShape merge_objects(Conjunction parts);
  std::vector<ObjectShape::Others> other_members(const Conjunction& parts, const StringShape& names);
  const Subschema* additional_for_unevaluated(const Subschema& subschema);

  SubschemaStore store_;
  Alternatives alternatives_{store_};
  Validator validator_;
  std::map<Conjunction, std::vector<const Shape*>> options_;
  std::map<Conjunction, Shape> shapes_;
  std::map<std::vector<regex::Condition>, std::shared_ptr<regex::Dfa>> automata_;
  std::map<std::pair<std::vector<NumberLimit>, bool>, std::shared_ptr<NumberAutomaton>> numbers_;
};

}  // namespace trivet::json_schema
