#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "text/grammar/schema/shape.h"

namespace trivet::json_schema {

/// Tells which parts of a schema some value can meet. A grammar of only those has no dead ends.
class Satisfiability {
 public:
  /// Why no value can, with a path. None if one can.
  using Obstacle = std::optional<std::string>;

  /// Keeps a reference.
  explicit Satisfiability(Shapes& shapes) : shapes_(shapes) {}

  Obstacle obstacle(const Conjunction& subschemas, JsonTypes types = JsonTypes::all());
  /// Those of `types` that a value of the shape can have, and is meant to.
  JsonTypes possible_types(const Shape& shape, JsonTypes types);
  bool is_possible(const ObjectShape::Member& member) {
    return member.is_name_allowed && !obstacle(member.value);
  }
  /// The array's allowed length, capped at the first item that no value can meet.
  Count possible_count(const ArrayShape& array);
  /// For unique items of one schema: all the values that they may have, if those are few.
  std::optional<std::vector<Json>> few_values(const ArrayShape& array);

 private:
  using Question = std::pair<Conjunction, JsonTypes>;

  Obstacle search(const Question& question);
  Obstacle obstacle_of_shape(const Shape& shape, JsonTypes types);
  Obstacle obstacle_of_type(const Shape& shape, JsonType type);
  Obstacle obstacle_of_array(const Shape& shape);
  Obstacle obstacle_of_object(const Shape& shape);

  Shapes& shapes_;
  std::map<Question, Obstacle> settled_;
  /// Found, or assumed, during the outermost search that is going on.
  std::map<Question, Obstacle> tentative_;
  int depth_ = 0;
};

}  // namespace trivet::json_schema
