#include "files/metadata.h"

#include <array>

#include "base/fail.h"

namespace trivet {

void Metadata::set(std::string key, Value value, std::optional<uint32_t> stored_type) {
  entries_.insert_or_assign(std::move(key), Entry{std::move(value), stored_type});
}

void Metadata::erase(std::string_view key) {
  if (const auto entry = entries_.find(key); entry != entries_.end()) entries_.erase(entry);
}

void Metadata::fail_missing(std::string_view key) {
  fail("the model has no setting '{}'; download or convert it again", key);
}

void Metadata::fail_wrong_type(std::string_view key, const Value& found, const Value& wanted) {
  static constexpr std::array<std::string_view, std::variant_size_v<Value>> kNames{
      "a flag",           "an integer",         "a real number",
      "a string",         "a list of integers", "a list of real numbers",
      "a list of strings"};
  fail("the model's setting '{}' is {}, but must be {}; download or convert it again", key,
       kNames.at(found.index()), kNames.at(wanted.index()));
}

}  // namespace trivet
