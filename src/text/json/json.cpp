#include "text/json/json.h"

#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "files/json/limits.h"

namespace trivet {
namespace {

/// Finding a key takes time in proportion to the keys before it.
constexpr JsonLimits kClientJsonLimits{.nesting = kMaxJsonNesting, .keys = kMaxJsonKeys, .values = INT64_MAX};

}  // namespace

Json parse_json(std::string_view text) {
  check_json_limits(text, "the JSON", kClientJsonLimits);
  try {
    return Json::parse(text);
  } catch (const Json::exception& error) {
    constexpr size_t kLongestQuote = 200;
    const std::string_view what = error.what();
    fail("the JSON is not valid: {}", what.substr(what.find(']') + 2, kLongestQuote));
  }
}

Json try_to_parse_json(std::string_view text) {
  try {
    return parse_json(text);
  } catch (const Error&) {
    return Json::value_t::discarded;
  }
}

std::string json_text(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

Json decimal_json(float number) { return Json::parse(fmt::format("{}", number)); }

bool is_empty_container(const Json& value) { return value.is_structured() && value.empty(); }

}  // namespace trivet
