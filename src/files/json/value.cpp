#include "files/json/value.h"

#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "base/printable.h"
#include "files/json/limits.h"
#include "files/json/sidecar_file.h"
#include "files/reading/damage.h"

namespace trivet {

struct JsonValue::Document {
  nlohmann::json root;
  std::string source;
};

JsonValue::JsonValue(std::shared_ptr<const Document> document, const nlohmann::json* value, std::string place)
    : document_(std::move(document)), value_(value), place_(std::move(place)) {}

JsonValue JsonValue::parse(std::string_view text, std::string source) {
  check_json_limits(text, source, kModelJsonLimits);
  const auto document = std::make_shared<Document>();
  document->source = std::move(source);
  try {
    document->root = nlohmann::json::parse(text);
  } catch (const nlohmann::json::exception& error) {
    const std::string_view cause = error.what();
    fail("{} is not valid JSON ({}); download it again", document->source,
         printable(cause.substr(cause.find(' ') + 1)));
  }
  return {document, &document->root, ""};
}

JsonValue JsonValue::read(const std::filesystem::path& path) {
  const std::string text = read_sidecar_json(path);
  reject_wrong_file_kind(path, std::as_bytes(std::span(text)));
  return parse(text, path.string());
}

JsonValue::operator bool() const { return value_ != nullptr && !value_->is_null(); }

bool JsonValue::is_object() const { return value_ != nullptr && value_->is_object(); }

bool JsonValue::is_array() const { return value_ != nullptr && value_->is_array(); }

JsonValue JsonValue::child(const nlohmann::json* value, std::string_view key) const {
  // The path is truncated, since every item of a list holds a copy of it.
  return {document_, value, printable(fmt::format("{}{}{}", place_, place_.empty() ? "" : ".", key))};
}

JsonValue JsonValue::operator[](std::string_view key) const {
  if (!*this) return child(nullptr, key);
  if (!value_->is_object()) reject("but must be an object");
  const auto member = value_->find(key);
  return child(member != value_->end() ? &*member : nullptr, key);
}

void JsonValue::check_count() const {
  // The largest models have some 200,000 tensors.
  constexpr size_t kMaxItems = size_t{1} << 20;
  if (value_->size() > kMaxItems) reject(fmt::format("with more than the limit of {} entries", kMaxItems));
}

std::vector<JsonValue> JsonValue::items() const {
  std::vector<JsonValue> result;
  if (!*this) return result;
  if (!value_->is_array()) reject("but must be a list");
  check_count();
  for (const nlohmann::json& item : *value_) result.push_back(child(&item, std::to_string(result.size())));
  return result;
}

std::vector<std::pair<std::string, JsonValue>> JsonValue::members() const {
  std::vector<std::pair<std::string, JsonValue>> result;
  if (!*this) return result;
  if (!value_->is_object()) reject("but must be an object");
  check_count();
  for (const auto& [key, value] : value_->get_ref<const nlohmann::json::object_t&>()) {
    result.emplace_back(key, child(&value, key));
  }
  return result;
}

template <class T>
T JsonValue::as() const {
  if constexpr (std::is_same_v<T, bool>) {
    if (is_absent() || !value_->is_boolean()) reject("but must be true or false");
  } else if constexpr (std::is_same_v<T, int64_t>) {
    if (is_absent() || !value_->is_number_integer()) reject("but must be an integer");
  } else if constexpr (std::is_same_v<T, double>) {
    if (is_absent() || !value_->is_number()) reject("but must be a number");
  } else {
    if (is_absent() || !value_->is_string()) reject("but must be a string");
  }
  return value_->get<T>();
}

template bool JsonValue::as() const;
template int64_t JsonValue::as() const;
template double JsonValue::as() const;
template std::string JsonValue::as() const;

void JsonValue::reject(std::string_view complaint) const {
  std::string found = "missing";
  if (!is_absent())
    found = value_->is_primitive() ? printable(value_->dump()) : fmt::format("an {}", value_->type_name());
  const std::string place = place_.empty() ? "its content" : fmt::format("'{}'", place_);
  fail("{}: {} is {}, {}", document_->source, place, found, complaint);
}

}  // namespace trivet
