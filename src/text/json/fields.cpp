#include "text/json/fields.h"

#include <cmath>
#include <nlohmann/json.hpp>
#include <utility>

#include "base/fail.h"

namespace trivet {
namespace {

bool is_int64(const Json& value) {
  if (value.is_number_unsigned()) return value.get<uint64_t>() <= INT64_MAX;
  if (!value.is_number_float()) return value.is_number_integer();
  const auto number = value.get<double>();
  return number == std::trunc(number) && std::abs(number) < 0x1p63;
}

}  // namespace

Fields::Fields(const Json& object, std::string path) : object_(object), path_(std::move(path)) {
  if (!object.is_object() && !is_empty_container(object))
    fail("{} must be a JSON object", path_.empty() ? "the request" : "'" + path_ + "'");
}

std::string Fields::path_of(std::string_view key) const {
  return fmt::format("{}{}{}", path_, path_.empty() ? "" : ".", key);
}

void Fields::refuse(std::string_view key, std::string_view reason) const {
  throw FieldError(path_of(key), reason);
}

const Json* Fields::find(std::string_view key) const {
  const auto member = object_.find(std::string(key));
  return member == object_.end() || member->is_null() ? nullptr : &*member;
}

const Json& Fields::required(std::string_view key) const {
  const Json* value = find(key);
  if (value == nullptr) refuse(key, "is missing");
  return *value;
}

std::string Fields::text(std::string_view key, const std::optional<std::string>& fallback) const {
  if (fallback && find(key) == nullptr) return *fallback;
  if (!required(key).is_string()) refuse(key, "must be a string");
  return required(key).get<std::string>();
}

bool Fields::flag(std::string_view key, bool fallback) const {
  const Json* value = find(key);
  if (value != nullptr && !value->is_boolean()) refuse(key, "must be true or false");
  return value != nullptr ? value->get<bool>() : fallback;
}

std::optional<int64_t> Fields::integer(std::string_view key, int64_t least, int64_t most) const {
  const Json* value = find(key);
  if (value == nullptr) return std::nullopt;
  if (!is_int64(*value) || value->get<int64_t>() < least || value->get<int64_t>() > most) {
    refuse(key, fmt::format("must be a whole number from {} to {}", least, most));
  }
  return value->get<int64_t>();
}

std::optional<double> Fields::number(std::string_view key, double least, double most) const {
  const Json* value = find(key);
  if (value == nullptr) return std::nullopt;
  if (!value->is_number() || value->get<double>() < least || value->get<double>() > most) {
    refuse(key, fmt::format("must be a number from {} to {}", least, most));
  }
  return value->get<double>();
}

const Json& Fields::list(std::string_view key) const {
  static const Json kEmpty = Json::array();
  const Json* value = find(key);
  if (value == nullptr || is_empty_container(*value)) return kEmpty;
  if (!value->is_array()) refuse(key, "must be a list");
  return *value;
}

Fields Fields::item(std::string_view key, size_t index) const {
  return {list(key).at(index), fmt::format("{}[{}]", path_of(key), index)};
}

}  // namespace trivet
