#include "text/grammar/schema/references.h"

#include <fmt/format.h>

#include <charconv>
#include <nlohmann/json.hpp>

#include "base/work_budget.h"
#include "text/grammar/schema/subschema.h"

namespace trivet::json_schema {
namespace {

std::string text_member(const Json& object, const char* name) {
  spend(1 + object.size() / 8);
  const auto member = object.find(name);
  if (member == object.end() || !member->is_string()) return "";
  spend_on_bytes(member->get_ref<const std::string&>().size());
  return member->get<std::string>();
}

const Json* resource_at(const Json& value, const Json* outer) {
  const std::string id = text_member(value, "$id");
  return id.empty() || id.starts_with('#') ? outer : &value;
}

std::string without_percent_escapes(std::string_view text) {
  std::string plain;
  for (size_t i = 0; i < text.size(); ++i) {
    uint8_t byte = 0;
    const bool is_escape = text[i] == '%' && i + 2 < text.size() &&
                           std::from_chars(&text[i + 1], &text[i + 1] + 2, byte, 16).ptr == &text[i + 1] + 2;
    plain += is_escape ? static_cast<char>(byte) : text[i];
    if (is_escape) i += 2;
  }
  return plain;
}

/// Json::at with the whole pointer would hide how many members it searches, and which ids it passes.
std::optional<Location> follow_pointer(Location location, const std::string& text) {
  try {
    std::vector<std::string> keys;
    for (Json::json_pointer pointer(text); !pointer.empty(); pointer.pop_back())
      keys.push_back(pointer.back());
    for (; !keys.empty(); keys.pop_back()) {
      spend(1 + location.json->size() / 8);
      location = location.member(keys.back(), location.json->at(Json::json_pointer() / keys.back()));
    }
    return location;
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

}  // namespace

Location Location::member(std::string_view name, const Json& value) const {
  spend_on_characters(path.size());
  return {&value, resource_at(value, resource), member_path(path, name)};
}

Location Location::item(size_t index) const {
  spend_on_characters(path.size());
  return {&(*json)[index], resource_at((*json)[index], resource), fmt::format("{}[{}]", path, index)};
}

std::optional<Location> References::find(const Location& from, std::string_view reference) {
  spend(reference.size());
  const std::string id(reference.substr(0, reference.find('#')));
  const std::string fragment(reference.substr(std::min(id.size() + 1, reference.size())));
  if (!fragment.empty() && !fragment.starts_with('/')) return named("#" + fragment);

  std::vector<Location> starts{{from.resource, from.resource, root_.path}, root_};
  if (!id.empty()) {
    const std::optional<Location> resource = named(id);
    if (!resource) return std::nullopt;
    starts = {*resource};
  }
  // Libraries also point from the root within a part that has an id, and leave a '%' in a name as it is.
  for (const Location& start : starts) {
    for (const std::string& pointer : {without_percent_escapes(fragment), fragment}) {
      if (std::optional<Location> found = follow_pointer(start, pointer)) return found;
    }
  }
  return std::nullopt;
}

std::optional<Location> References::named(const std::string& name) {
  if (!names_) {
    names_.emplace();
    collect_names(root_);
  }
  const auto [first, end] = names_->equal_range(name);
  return first != end && std::next(first) == end ? std::optional(first->second) : std::nullopt;
}

void References::collect_names(const Location& location) {
  const Json& json = *location.json;
  std::string id = text_member(json, "$id");
  if (id.ends_with('#')) id.pop_back();
  if (!id.empty()) names_->emplace(id, location);
  for (const char* keyword : {"$anchor", "$dynamicAnchor"}) {
    if (const std::string anchor = text_member(json, keyword); !anchor.empty())
      names_->emplace("#" + anchor, location);
  }
  size_t index = 0;
  for (auto part = json.begin(); part != json.end(); ++part, ++index) {
    if (part->is_structured())
      collect_names(json.is_array() ? location.item(index) : location.member(part.key(), *part));
  }
}

}  // namespace trivet::json_schema
