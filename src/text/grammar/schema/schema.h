#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "text/grammar/json/json_types.h"
#include "text/json/json.h"

namespace trivet {
namespace json_schema {
struct Subschema;
class SubschemaStore;
}  // namespace json_schema

/// A JSON Schema of any draft from 4 to 2020-12. It does not change, so threads may share it.
class Schema {
 public:
  /// Keeps no reference. `name` starts the paths in messages. A malformed schema is refused only by root()
  /// and check(), since one that is not enforced may have any flaw.
  Schema(const Json& schema, const std::string& name);
  ~Schema();

  /// The schema that every value meets.
  static std::shared_ptr<const Schema> any();

  /// The types that a member of a valid object may have. All of them where the schema cannot tell.
  JsonTypes member_types(std::string_view name) const;
  /// False if no valid object has a member with this name and value.
  bool admits_member(std::string_view name, std::string_view json) const;
  /// Whether some 'properties' for the whole value has this name.
  bool lists_member(std::string_view name) const;

  /// Throws, with the path of the value at fault, unless the text is JSON that meets the schema.
  void check(std::string_view json) const;

  const json_schema::Subschema& root() const;
  /// One more than the highest number of its subschemas.
  int size() const;

 private:
  std::unique_ptr<json_schema::SubschemaStore> store_;
  const json_schema::Subschema* root_ = nullptr;
  std::string flaw_;
};

}  // namespace trivet
