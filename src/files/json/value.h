#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace trivet {

/// A value in an untrusted JSON document. Errors name the document and the path to the value.
class JsonValue {
 public:
  /// `source` is what messages call the document.
  static JsonValue parse(std::string_view text, std::string source);
  static JsonValue read(const std::filesystem::path& path);

  /// False for null, and for a member that is absent.
  explicit operator bool() const;
  bool is_absent() const { return value_ == nullptr; }
  bool is_object() const;
  bool is_array() const;

  /// A member of an object. Null has only absent members.
  JsonValue operator[](std::string_view key) const;
  /// Both are empty for null.
  std::vector<JsonValue> items() const;
  std::vector<std::pair<std::string, JsonValue>> members() const;

  /// T is bool, int64_t, double or std::string.
  template <class T>
  T as() const;
  template <class T>
  T value_or(const T& fallback) const {
    return *this ? as<T>() : fallback;
  }

  /// Throws "DOCUMENT: 'place' is VALUE, `complaint`".
  [[noreturn]] void reject(std::string_view complaint) const;

 private:
  struct Document;

  JsonValue(std::shared_ptr<const Document> document, const nlohmann::json* value, std::string place);
  JsonValue child(const nlohmann::json* value, std::string_view key) const;
  void check_count() const;

  std::shared_ptr<const Document> document_;
  const nlohmann::json* value_;
  std::string place_;
};

}  // namespace trivet
