#include "chat/prompt/plain_schema.h"

#include <algorithm>
#include <array>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "text/jinja/dict.h"
#include "text/jinja/json_reader.h"
#include "text/jinja/limits.h"
#include "text/jinja/printing.h"

namespace trivet {
namespace {

using jinja::Dict;
using jinja::List;
using jinja::Value;

constexpr std::array kAlternatives{"anyOf", "oneOf", "allOf"};

/// Undefined if there is no such member.
Value member_of(const Value& object, const std::string& key) {
  const Value* member = object.is_dict() ? object.dict().find(key) : nullptr;
  return member != nullptr ? *member : Value();
}

/// A copy of the keywords with `change` applied to the schemas of members, items and alternatives.
Dict change_subschemas(const Dict& keywords, const std::function<Value(const Value&)>& change) {
  Dict changed;
  for (const auto& [key, value] : keywords) {
    const std::string& keyword = key.bytes();
    const bool holds_schemas = keyword == "items" || keyword == "prefixItems" ||
                               keyword == "additionalProperties" ||
                               std::ranges::count(kAlternatives, keyword) > 0;
    if (keyword == "properties" && value.is_dict()) {
      Dict properties;
      for (const auto& [name, schema] : value.dict()) properties.set(name, change(schema));
      changed.set(key, std::move(properties));
    } else if (holds_schemas && value.is_list()) {
      List schemas;
      for (const Value& schema : value.list()) schemas.push_back(change(schema));
      changed.set(key, std::move(schemas));
    } else {
      changed.set(key, holds_schemas && value.is_dict() ? change(value) : value);
    }
  }
  return changed;
}

class ReferenceInliner {
 public:
  explicit ReferenceInliner(Value root) : root_(std::move(root)) {}

  Value inlined(const Value& schema) {
    if (!schema.is_dict()) return schema;
    const jinja::Level level(depth_, jinja::kMaxNesting);
    const Dict own = change_subschemas(schema.dict(), [this](const Value& inner) { return inlined(inner); });
    const Value reference = member_of(schema, "$ref");
    const Value target = reference.is_text() ? follow(reference.bytes()) : Value();
    if (!target.is_dict()) return own;
    Dict merged = target.dict();
    for (const auto& [key, value] : own) {
      if (key.bytes() != "$ref") merged.set(key, value);
    }
    return merged;
  }

 private:
  /// References that refer to each other could otherwise multiply a schema without bound.
  static constexpr int kMaxInlined = 256;
  static constexpr int kDeepestInlined = 12;

  Value follow(const std::string& pointer) {
    const bool is_recursive = std::ranges::count(open_, pointer) > 0;
    if (!pointer.starts_with("#/") || is_recursive || depth_ > kDeepestInlined || ++count_ > kMaxInlined)
      return {};
    Value target = root_;
    for (size_t slash = 1; slash != std::string::npos && target.is_dict();) {
      const size_t start = slash + 1;
      slash = pointer.find('/', start);
      target = member_of(target, pointer.substr(start, slash - start));
    }
    open_.push_back(pointer);
    target = inlined(target);
    open_.pop_back();
    return target;
  }

  Value root_;
  std::vector<std::string> open_;
  int count_ = 0;
  int depth_ = 0;
};

/// The first type but null that a schema names or implies. Empty if there is none.
std::string main_type(const Value& schema) {
  const Value given = member_of(schema, "type");
  if (given.is_text()) return given.bytes();
  for (const Value& type : given.is_list() ? given.list() : List()) {
    if (type.is_text() && type.bytes() != "null") return type.bytes();
  }
  for (const char* keyword : kAlternatives) {
    const Value alternatives = member_of(schema, keyword);
    for (const Value& alternative : alternatives.is_list() ? alternatives.list() : List()) {
      if (std::string type = main_type(alternative); !type.empty() && type != "null") return type;
    }
  }
  if (member_of(schema, "properties").is_given() || member_of(schema, "$ref").is_given()) return "object";
  return member_of(schema, "items").is_given() ? "array" : "";
}

Value plain_schema(const Value& schema, const char* usual_type = "string");

void complete_object(Dict& keywords) {
  const Value schema(keywords);
  const Value given = member_of(schema, "properties");
  const Value names = member_of(schema, "required");
  Dict properties = given.is_dict() ? given.dict() : Dict();
  List required;
  for (const Value& name : names.is_list() ? names.list() : List()) {
    if (!name.is_text()) continue;
    required.push_back(name);
    if (properties.find(name) == nullptr) properties.set(name, plain_schema({}));
  }
  keywords.set("properties", std::move(properties));
  keywords.set("required", std::move(required));
}

Value plain_schema(const Value& schema, const char* usual_type) {
  Dict keywords;
  for (const auto& [key, value] : schema.is_dict() ? schema.dict() : Dict()) {
    // Old drafts put `required: true` on the member itself, and many programs write null for what is absent.
    if (!value.is_none() && (key.bytes() != "required" || value.is_list())) keywords.set(key, value);
  }
  keywords = change_subschemas(keywords, [](const Value& inner) { return plain_schema(inner); });

  std::string type = main_type(schema);
  if (type.empty()) type = usual_type;
  const Value given_description = member_of(schema, "description");
  std::string description = given_description.is_true() ? jinja::to_text(given_description).bytes() : "";
  if (const Value types = member_of(schema, "type"); types.is_list())
    description += " Its type is one of " + jinja::repr(types).bytes() + ".";
  keywords.set("type", jinja::input_text(type, "type"));
  keywords.set("description", jinja::input_text(description));
  if (type == "object" || keywords.find(std::string("required")) != nullptr) complete_object(keywords);
  if (type == "array" && !member_of(schema, "items").is_dict()) keywords.set("items", plain_schema({}));
  return keywords;
}

}  // namespace

Value explicit_parameters(const Value& schema) {
  if (!schema.is_dict()) return schema;
  Dict keywords = change_subschemas(
      schema.dict(), [](const Value& inner) { return inner.is_bool() && inner.is_true() ? Dict() : inner; });
  if (!member_of(schema, "type").is_given()) keywords.set("type", Value("object"));
  return keywords;
}

Value inline_references(const Value& schema) { return ReferenceInliner(schema).inlined(schema); }

Value plain_parameters(const Value& schema) { return plain_schema(schema, "object"); }

}  // namespace trivet
