#include "text/grammar/schema/schema.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "text/grammar/schema/intersections.h"
#include "text/grammar/schema/outline.h"
#include "text/grammar/schema/reader.h"
#include "text/grammar/schema/validator.h"

namespace trivet {
namespace {

using json_schema::Subschema;

/// For a question about one member of a call, which may be asked between two tokens.
Budget member_budget() { return {"the schema", 200'000}; }

/// How many levels of subschemas apply to one value, from this one down. `heights` is by number, and starts
/// at 0.
int height_of(const Subschema& subschema, int depth, std::vector<int>& heights) {
  int& height = heights[subschema.number];
  if (height == 0 && depth <= json_schema::kMaxSchemaDepth) {
    int below = 0;
    for (const Subschema* applied : subschema.applied_in_place())
      below = std::max(below, height_of(*applied, depth + 1, heights));
    height = below + 1;
  }
  if (depth + height > json_schema::kMaxSchemaDepth) {
    refuse_keyword(
        subschema, "$ref",
        fmt::format("leads back to itself, or through more than {} levels", json_schema::kMaxSchemaDepth));
  }
  return height;
}

bool may_have_member(const Subschema& object, const std::string& name, const Json& value,
                     json_schema::Validator& validator) {
  const auto accepts = [&](const Subschema* own) { return validator.accepts(*own, value); };
  const auto may_have_it = [&](const Subschema* part) {
    return may_have_member(*part, name, value, validator);
  };
  return object.types.has(JsonType::Object) &&
         std::ranges::all_of(validator.schemas_of_member(object, name), accepts) &&
         std::ranges::all_of(object.all_of, may_have_it) &&
         (object.any_of.empty() || std::ranges::any_of(object.any_of, may_have_it)) &&
         (object.one_of.empty() || std::ranges::any_of(object.one_of, may_have_it));
}

size_t count_members(const Json& value) {
  size_t count = value.is_object() ? value.size() : 0;
  if (!value.is_structured()) return count;
  for (const Json& part : value) count += count_members(part);
  return count;
}

/// Counts the keys in well-formed JSON.
size_t count_keys(std::string_view json) {
  size_t count = 0;
  bool is_in_string = false;
  for (size_t i = 0; i < json.size(); ++i) {
    if (json[i] == '"') is_in_string = !is_in_string;
    if (json[i] == ':' && !is_in_string) ++count;
    if (json[i] == '\\') ++i;
  }
  return count;
}

}  // namespace

Schema::Schema(const Json& schema, const std::string& name)
    : store_(std::make_unique<json_schema::SubschemaStore>()) {
  try {
    const Budget budget = schema_budget();
    flaw_ = json_schema::read_schema(schema, name, *store_);
    std::vector<int> heights(size());
    for (const Subschema& subschema : store_->all()) height_of(subschema, 0, heights);
    root_ = &store_->all().front();
    for (size_t i = 0; i < heights.size(); ++i) {
      if (store_->all()[i].all_of.size() > 1) json_schema::join_closed_objects(store_->all()[i], *store_);
    }
  } catch (const Error& error) {
    if (flaw_.empty()) flaw_ = error.what();
  }
}

Schema::~Schema() = default;

std::shared_ptr<const Schema> Schema::any() {
  static const auto kAny = std::make_shared<const Schema>(Json::object(), "schema");
  return kAny;
}

JsonTypes Schema::member_types(std::string_view name) const {
  try {
    const Budget budget = member_budget();
    return root_ != nullptr ? json_schema::outline_of_member(*root_, name).types : JsonTypes::all();
  } catch (const Error&) {
    return JsonTypes::all();
  }
}

bool Schema::admits_member(std::string_view name, std::string_view json) const {
  try {
    const Budget budget = member_budget();
    const Json value = parse_json(json);
    json_schema::Validator validator;
    return root_ == nullptr || may_have_member(*root_, std::string(name), value, validator);
  } catch (const Error&) {
    return true;
  }
}

bool Schema::lists_member(std::string_view name) const {
  const auto lists_it = [&](const Subschema* subschema) { return subschema->properties.contains(name); };
  return root_ != nullptr && std::ranges::any_of(json_schema::all_applied_in_place(*root_), lists_it);
}

void Schema::check(std::string_view json) const {
  const Subschema& schema = root();
  std::optional<std::string> fault;
  try {
    const Budget budget("checking it", 2'000'000 + 8 * static_cast<int64_t>(json.size()));
    const Json value = parse_json(json);
    fault = count_keys(json) > count_members(value) ? "an object has a key twice"
                                                    : json_schema::Validator().fault(schema, value);
  } catch (const Error& error) {
    fault = error.what();
  }
  if (fault) fail("what the model wrote does not meet {}: {}", schema.path, *fault);
}

const Subschema& Schema::root() const {
  if (!flaw_.empty()) throw Error(flaw_);
  return *root_;
}

int Schema::size() const { return store_->next_number(); }

}  // namespace trivet
