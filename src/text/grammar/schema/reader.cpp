#include "text/grammar/schema/reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <queue>

#include "base/ascii.h"
#include "base/error.h"
#include "text/grammar/json/values.h"
#include "text/grammar/schema/formats.h"
#include "text/grammar/schema/references.h"

namespace trivet::json_schema {
namespace {

std::string quoted_briefly(const Json& value) {
  constexpr size_t kLongestQuote = 100;
  return value.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace).substr(0, kLongestQuote);
}

class SchemaReader {
 public:
  SchemaReader(const Location& root, SubschemaStore& store) : store_(store), references_(root), at_(root) {}

  std::string read() {
    subschema_at(at_);
    std::string flaw;
    for (; !unread_.empty(); unread_.pop()) {
      std::tie(at_, own_) = unread_.front();
      try {
        read_keywords();
      } catch (const Error& error) {
        if (flaw.empty()) flaw = error.what();
      }
    }
    return flaw;
  }

 private:
  using Kind = NumberLimit::Kind;

  const Subschema* subschema_at(const Location& location) {
    if (const auto known = known_.find(location.json); known != known_.end()) return known->second;
    unread_.emplace(location, &store_.add(location.path));
    return known_[location.json] = unread_.back().second;
  }

  void read_keywords() {
    if (*at_.json == false) own_->types = {};
    if (at_.json->is_boolean() || is_empty_container(*at_.json)) return;
    if (!at_.json->is_object()) {
      throw Error(fmt::format("the schema at {} must be an object, true or false, but is {}", at_.path,
                              quoted_briefly(*at_.json)));
    }
    spend(4 * at_.json->size());
    read_types();
    read_applicators();
    read_properties();
    read_values();
    read_number_limits();
    read_string_limits();
    read_array_limits();
    read_object_limits();
    read_dependents();
  }

  /// A keyword that is null counts as absent, as in the rest of a request.
  const Json* find(const char* keyword) const {
    const auto found = at_.json->find(keyword);
    return found == at_.json->end() || found->is_null() ? nullptr : &*found;
  }

  const Json* find(const char* keyword, Json::value_t type, const char* description) const {
    const Json* found = find(keyword);
    if (found == nullptr || found->type() == type) return found;
    if (!is_empty_container(*found) || !Json(type).is_structured())
      refuse_keyword(*own_, keyword, fmt::format("must be {}", description));
    return nullptr;
  }

  bool is_true(const char* keyword) const { return find(keyword) != nullptr && *find(keyword) == true; }

  const Subschema* subschema(const char* keyword) {
    const Json* found = find(keyword);
    return found != nullptr ? subschema_at(at_.member(keyword, *found)) : nullptr;
  }

  std::vector<const Subschema*> subschema_list(const char* keyword) {
    const Json* list = find(keyword, Json::value_t::array, "a list of schemas");
    if (list == nullptr) return {};
    const Location location = at_.member(keyword, *list);
    std::vector<const Subschema*> found;
    for (size_t i = 0; i < list->size(); ++i) found.push_back(subschema_at(location.item(i)));
    return found;
  }

  std::vector<std::pair<std::string, Location>> members_of(const char* keyword) const {
    const Json* object = find(keyword, Json::value_t::object, "an object");
    if (object == nullptr) return {};
    const Location location = at_.member(keyword, *object);
    std::vector<std::pair<std::string, Location>> found;
    for (auto member = object->begin(); member != object->end(); ++member)
      found.emplace_back(member.key(), location.member(member.key(), *member));
    return found;
  }

  void add_names(const char* keyword, const Json& list, std::set<std::string>& names) const {
    spend(4 * list.size());
    if (!(list.is_array() || is_empty_container(list)) || !std::ranges::all_of(list, &Json::is_string))
      refuse_keyword(*own_, keyword, "must be a list of names");
    for (const Json& name : list) names.insert(name.get<std::string>());
  }

  int count(const char* keyword, int fallback) const {
    const Json* found = find(keyword);
    if (found == nullptr) return fallback;
    if (type_of(*found) != JsonType::Integer || *found < 0)
      refuse_keyword(*own_, keyword, "must be a whole number from 0");
    return static_cast<int>(std::min<double>(found->get<double>(), Count::kUnlimited));
  }

  Count counts(const char* least, const char* most) const {
    return {count(least, 0), count(most, Count::kUnlimited)};
  }

  std::shared_ptr<const regex::Pattern> pattern(const char* keyword, const std::string& source) {
    std::shared_ptr<const regex::Pattern>& known = patterns_[source];
    try {
      if (!known) known = regex::Pattern::read(source);
    } catch (const Error& error) {
      refuse_keyword(*own_, keyword,
                     fmt::format("has {}, which cannot be read: {}", quoted_briefly(source), error.what()));
    }
    return known;
  }

  void read_types() {
    static const std::map<std::string, JsonTypes> kTypes{
        {"null", {JsonType::Null}},       {"boolean", {JsonType::Boolean}}, {"integer", {JsonType::Integer}},
        {"number", JsonTypes::numbers()}, {"string", {JsonType::String}},   {"array", {JsonType::Array}},
        {"object", {JsonType::Object}}};
    const Json* stated = find("type");
    if (stated == nullptr) return;
    spend(stated->size());
    // OpenAPI 3.0 writes 'nullable', and Gemini's schemas have types in capitals.
    JsonTypes types = is_true("nullable") ? JsonTypes{JsonType::Null} : JsonTypes{};
    for (const Json& name : stated->is_array() ? *stated : Json::array({*stated})) {
      const auto found = kTypes.find(name.is_string() ? ascii_lower(name.get<std::string>()) : "");
      if (found == kTypes.end())
        refuse_keyword(*own_, "type", "names an unknown type: " + quoted_briefly(name));
      types = types | found->second;
    }
    own_->types = types;
  }

  void read_values() {
    const Json* listed = find("enum", Json::value_t::array, "a list");
    const auto constant = at_.json->find("const");
    if (listed == nullptr && constant == at_.json->end()) return;
    const std::string only = constant != at_.json->end() ? canonical_text(*constant) : "";
    Values values;
    const auto add = [&](const Json& value) {
      spend(16);
      std::string text = canonical_text(value);
      if (only.empty() || text == only) values.emplace(std::move(text), std::make_shared<const Json>(value));
    };
    if (listed != nullptr) {
      std::ranges::for_each(*listed, add);
    } else {
      add(*constant);
    }
    if (is_true("nullable")) values.emplace("null", std::make_shared<const Json>());
    own_->values = std::make_shared<const Values>(std::move(values));
  }

  void read_applicators() {
    own_->all_of = subschema_list("allOf");
    own_->any_of = subschema_list("anyOf");
    own_->one_of = subschema_list("oneOf");
    for (const char* keyword : {"anyOf", "oneOf"}) {
      if (find(keyword) != nullptr && find(keyword)->empty()) own_->types = {};
    }
    if (const Json* reference = find("$ref", Json::value_t::string, "a string")) {
      const std::optional<Location> target = references_.find(at_, reference->get<std::string>());
      if (!target)
        refuse_keyword(*own_, "$ref", "points to nothing within the schema: " + quoted_briefly(*reference));
      own_->all_of.push_back(subschema_at(*target));
    }
    for (const char* keyword : {"$dynamicRef", "$recursiveRef"}) {
      if (find(keyword) != nullptr) refuse_keyword(*own_, keyword, "is not supported; use '$ref'");
    }
    if (is_true("nullable") && find("type") == nullptr) admit_null_beside_applicators();
    own_->negated = subschema("not");
    own_->condition = subschema("if");
    if (own_->condition == nullptr) return;
    own_->then = subschema("then");
    own_->otherwise = subschema("else");
  }

  /// As in {"allOf": [{"$ref": ...}], "nullable": true}.
  void admit_null_beside_applicators() {
    Subschema& rest = store_.add(at_.path);
    std::swap(rest.all_of, own_->all_of);
    std::swap(rest.any_of, own_->any_of);
    std::swap(rest.one_of, own_->one_of);
    Subschema& null = store_.add(at_.path);
    null.types = {JsonType::Null};
    own_->any_of = {&rest, &null};
  }

  void read_number_limits() {
    for (const Kind kind :
         {Kind::Minimum, Kind::Maximum, Kind::ExclusiveMinimum, Kind::ExclusiveMaximum, Kind::MultipleOf}) {
      NumberLimit limit{kind};
      const Json* number = find(limit.keyword());
      // In draft 4 these two are flags on 'minimum' and 'maximum'.
      const bool may_be_flag = kind == Kind::ExclusiveMinimum || kind == Kind::ExclusiveMaximum;
      if (number == nullptr || (may_be_flag && number->is_boolean())) continue;
      if (!number->is_number()) refuse_keyword(*own_, limit.keyword(), "must be a number");
      if (kind == Kind::MultipleOf && number->get<double>() <= 0)
        refuse_keyword(*own_, limit.keyword(), "must be above 0");
      if (kind == Kind::Minimum && is_true("exclusiveMinimum")) limit.kind = Kind::ExclusiveMinimum;
      if (kind == Kind::Maximum && is_true("exclusiveMaximum")) limit.kind = Kind::ExclusiveMaximum;
      limit.number = decimal_text(*number);
      own_->number_limits.push_back(std::move(limit));
    }
  }

  void read_string_limits() {
    own_->length = counts("minLength", "maxLength");
    if (const Json* source = find("pattern", Json::value_t::string, "a string"))
      own_->patterns.push_back({pattern("pattern", source->get<std::string>())});
    for (const char* keyword : {"format", "contentEncoding"}) {
      const Json* name = find(keyword, Json::value_t::string, "a string");
      if (name == nullptr) continue;
      if (auto format = pattern_of_format(name->get<std::string>()))
        own_->formats[name->get<std::string>()] = format;
    }
  }

  void read_array_limits() {
    own_->item_count = counts("minItems", "maxItems");
    const bool is_old_tuple = find("items") != nullptr && find("items")->is_array();
    own_->prefix_items = subschema_list(is_old_tuple ? "items" : "prefixItems");
    own_->items = subschema(is_old_tuple ? "additionalItems" : "items");
    own_->has_unique_items =
        find("uniqueItems", Json::value_t::boolean, "true or false") != nullptr && is_true("uniqueItems");
    own_->contains = subschema("contains");
    own_->contains_count = {count("minContains", 1), count("maxContains", Count::kUnlimited)};
    own_->unevaluated_items = subschema("unevaluatedItems");
  }

  void read_properties() {
    for (const auto& [name, location] : members_of("properties")) {
      own_->properties[name] = subschema_at(location);
      // Draft 3, and many a tool written by hand, has the flag in the property.
      const auto flag = location.json->find("required");
      if (flag != location.json->end() && *flag == true) own_->required.insert(name);
    }
    own_->lists_no_properties = find("properties") != nullptr && own_->properties.empty();
    own_->additional_properties = subschema("additionalProperties");
  }

  /// A name is always a string. Zod gives it a number's type where it is to spell one.
  const Subschema* property_names() {
    const Json* names = find("propertyNames");
    const Json type = names != nullptr && names->contains("type") ? (*names)["type"] : Json();
    if (type != "integer" && type != "number") return subschema("propertyNames");
    const std::string fraction = type == "number" ? R"((\.\d+)?)" : "";
    Subschema& numerals = store_.add(at_.member("propertyNames", *names).path);
    numerals.patterns.push_back({pattern("propertyNames", R"(^-?(0|[1-9]\d*))" + fraction + "$")});
    return &numerals;
  }

  void read_object_limits() {
    own_->member_count = counts("minProperties", "maxProperties");
    if (const Json* names = find("required"); names != nullptr && !names->is_boolean())
      add_names("required", *names, own_->required);
    for (const auto& [source, location] : members_of("patternProperties"))
      own_->pattern_properties.emplace_back(pattern("patternProperties", source), subschema_at(location));
    own_->property_names = property_names();
    own_->unevaluated_properties = subschema("unevaluatedProperties");
  }

  void read_dependents() {
    for (const char* keyword : {"dependencies", "dependentRequired", "dependentSchemas"}) {
      for (const auto& [name, location] : members_of(keyword)) {
        if (!location.json->is_array()) {
          own_->dependents.emplace_back(name, subschema_at(location));
          continue;
        }
        Subschema& needs = store_.add(location.path);
        add_names(keyword, *location.json, needs.required);
        own_->dependents.emplace_back(name, &needs);
      }
    }
  }

  SubschemaStore& store_;
  References references_;
  std::map<const Json*, Subschema*> known_;
  std::queue<std::pair<Location, Subschema*>> unread_;
  std::map<std::string, std::shared_ptr<const regex::Pattern>> patterns_;
  /// The subschema that is being read.
  Location at_;
  Subschema* own_ = nullptr;
};

}  // namespace

std::string read_schema(const Json& schema, const std::string& path, SubschemaStore& store) {
  return SchemaReader({&schema, &schema, path}, store).read();
}

}  // namespace trivet::json_schema
