// The JSON type of requests, schemas and replies, and its parsing within limits.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

namespace trivet {

/// Keeps the order of keys, which prompts and schemas depend on.
using Json = nlohmann::ordered_json;

inline constexpr int kMaxJsonNesting = 64;
inline constexpr int kMaxJsonKeys = 4096;

/// Throws if the text is no JSON, is nested too deeply, or has an object with too many keys.
Json parse_json(std::string_view text);
/// As `parse_json`, but returns a discarded value instead of throwing.
Json try_to_parse_json(std::string_view text);
/// Bytes that are not UTF-8 become U+FFFD.
std::string json_text(const Json& value);
/// The shortest decimal that names the float: 0.8, which as a double would print as 0.800000011920929.
Json decimal_json(float number);

/// Programs in Lua and PHP cannot tell an empty list from an empty object, and write either for both.
bool is_empty_container(const Json& value);

}  // namespace trivet
