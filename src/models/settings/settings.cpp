#include "models/settings/settings.h"

#include <cmath>

#include "base/fail.h"
#include "base/printable.h"
#include "models/settings/harmless_keys.h"

namespace trivet {

Settings::Settings(const ModelFile& file, std::string_view architecture)
    : file_(file),
      metadata_(file.metadata),
      architecture_(architecture),
      prefix_(fmt::format("{}.", architecture)) {}

std::string Settings::read(std::string_view key) {
  read_.emplace(key);
  return prefix_ + std::string(key);
}

bool Settings::holds_list(std::string_view key) const {
  const auto entry = metadata_.entries().find(prefix_ + std::string(key));
  return entry != metadata_.entries().end() &&
         std::holds_alternative<std::vector<int64_t>>(entry->second.value);
}

int Settings::integer(std::string_view key, int least, int most, std::optional<int> fallback) {
  const std::string name = read(key);
  const int64_t value = fallback ? metadata_.get_or<int64_t>(name, *fallback) : metadata_.get<int64_t>(name);
  if (value < least || value > most)
    refuse(key, fmt::format("is {}, but must be from {} to {}", value, least, most));
  return static_cast<int>(value);
}

int Settings::multiple_of(std::string_view key, int step, int most, std::optional<int> fallback) {
  const int value = integer(key, step, most, fallback);
  if (value % step != 0) refuse(key, fmt::format("is {}, but must be a multiple of {}", value, step));
  return value;
}

int Settings::divisor_of(std::string_view key, int heads) {
  const int value = integer(key, 1, heads);
  if (heads % value != 0) refuse(key, fmt::format("is {}, which does not divide the {} heads", value, heads));
  return value;
}

float Settings::positive(std::string_view key, std::optional<float> fallback) {
  const float value = real(key, fallback);
  if (fallback && value == 0) return *fallback;
  if (value <= 0) refuse(key, fmt::format("is {}, but must be a number above 0", value));
  return value;
}

float Settings::real(std::string_view key, std::optional<float> fallback) {
  const std::string name = read(key);
  const auto entry = metadata_.entries().find(name);
  const bool is_there = entry != metadata_.entries().end();
  if (fallback && !is_there) return *fallback;

  const int64_t* whole = is_there ? std::get_if<int64_t>(&entry->second.value) : nullptr;
  const float value =
      whole != nullptr ? static_cast<float>(*whole) : static_cast<float>(metadata_.get<double>(name));
  if (!std::isfinite(value)) refuse(key, fmt::format("is {}, but must be a finite number", value));
  return value;
}

std::string Settings::text(std::string_view key, const std::string& fallback) {
  return metadata_.get_or(read(key), fallback);
}

void Settings::require_text(std::string_view key, std::string_view wanted) {
  if (text(key, std::string(wanted)) != wanted) refuse(key, "is not supported");
}

bool Settings::flag(std::string_view key, bool fallback) { return metadata_.get_or(read(key), fallback); }

/// A list of numbers, whole or not, or one number as a list of one.
std::vector<double> Settings::numbers(std::string_view key) {
  const std::string name = read(key);
  if (const auto entry = metadata_.entries().find(name); entry != metadata_.entries().end()) {
    const Metadata::Value& value = entry->second.value;
    if (const auto* whole = std::get_if<int64_t>(&value)) return {static_cast<double>(*whole)};
    if (const auto* wholes = std::get_if<std::vector<int64_t>>(&value))
      return {wholes->begin(), wholes->end()};
    if (const auto* reals = std::get_if<std::vector<double>>(&value)) return *reals;
  }
  return {metadata_.get<double>(name)};
}

std::vector<double> Settings::numbers_by_layer(std::string_view key, int layers) {
  std::vector<double> values = numbers(key);
  if (values.size() != 1 && std::ssize(values) < layers)
    refuse(key, fmt::format("has {} values, but the model has {} layers", values.size(), layers));
  values.resize(layers, double{values.front()});
  return values;
}

std::vector<int> Settings::integers_by_layer(std::string_view key, int layers, int least, int most) {
  std::vector<int> values;
  for (const double value : numbers_by_layer(key, layers)) {
    if (value < least || value > most || value != std::trunc(value))
      refuse(key, fmt::format("is {}, but must be a whole number from {} to {}", value, least, most));
    values.push_back(static_cast<int>(value));
  }
  return values;
}

const std::vector<int64_t>& Settings::integers(std::string_view key, int count) {
  const std::string name = read(key);
  const auto& values = metadata_.get<std::vector<int64_t>>(name);
  if (std::ssize(values) != count)
    refuse(key, fmt::format("has {} values, but must have {}", values.size(), count));
  return values;
}

const Tensor* Settings::tensor(std::string_view name) {
  return *read_tensors_.insert(file_.find(name)).first;
}

void Settings::refuse_unread() const {
  for (const auto& [name, entry] : metadata_.entries()) {
    if (!name.starts_with(prefix_)) continue;
    const std::string key = name.substr(prefix_.size());
    if (!read_.contains(key) && !is_harmless_key(metadata_, architecture_, key))
      refuse(printable(key), "is not supported, and ignoring it could give wrong results");
  }
}

void Settings::refuse(std::string_view key, std::string_view reason) const {
  fail("the model's setting {}{} {}; use another model or file", prefix_, key, reason);
}

}  // namespace trivet
