// JSON from a client, read within limits and with errors that name the field.
#pragma once

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>

namespace trivet {

/// Keeps the order of keys, which prompts and schemas depend on.
using Json = nlohmann::ordered_json;

inline constexpr int kMaxJsonNesting = 64;
inline constexpr int kMaxJsonKeys = 4096;

/// Throws if the text is no JSON, is nested too deeply, or has an object with too many keys.
Json parse_json(std::string_view text);
/// Gives a discarded value instead.
Json try_to_parse_json(std::string_view text);
/// Bytes that are not UTF-8 become U+FFFD.
std::string json_text(const Json& value);

/// Programs in Lua and PHP cannot tell an empty list from an empty object, and write either for both.
bool is_empty_container(const Json& value);

/// The members of an object. One that is null counts as absent.
class Fields {
 public:
  /// `path` names the object in errors, and is empty for the outermost. Throws if `object` is none.
  Fields(const Json& object, std::string path);

  const Json* find(std::string_view key) const;
  const Json& required(std::string_view key) const;
  std::string text(std::string_view key, const std::optional<std::string>& fallback = std::nullopt) const;
  bool flag(std::string_view key, bool fallback) const;
  /// 16.0 is as good as 16.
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
