// Reads the members of a client's JSON, with errors that name the field.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/error.h"
#include "text/json/json.h"

namespace trivet {

/// A member of a client's JSON is at fault.
class FieldError : public Error {
 public:
  FieldError(std::string field, std::string_view reason)
      : Error("'" + field + "' " + std::string(reason)), field_(std::move(field)) {}

  /// Its path, such as "messages[0].role".
  const std::string& field() const { return field_; }

 private:
  std::string field_;
};

/// The members of an object. One that is null counts as absent.
class Fields {
 public:
  /// `path` names the object in errors, and is empty for the outermost. Throws if `object` is not an object.
  Fields(const Json& object, std::string path);

  const Json* find(std::string_view key) const;
  const Json& required(std::string_view key) const;
  std::string text(std::string_view key, const std::optional<std::string>& fallback = std::nullopt) const;
  bool flag(std::string_view key, bool fallback) const;
  /// Accepts 16.0 as 16.
  std::optional<int64_t> integer(std::string_view key, int64_t least, int64_t most) const;
  std::optional<double> number(std::string_view key, double least, double most) const;
  /// An absent list is empty.
  const Json& list(std::string_view key) const;
  Fields object(std::string_view key) const { return {required(key), path_of(key)}; }
  Fields item(std::string_view key, size_t index) const;

  [[noreturn]] void refuse(std::string_view key, std::string_view reason) const;
  /// What errors call the member.
  std::string path_of(std::string_view key) const;

 private:
  const Json& object_;
  std::string path_;
};

}  // namespace trivet
