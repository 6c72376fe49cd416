#pragma once

#include <cstdint>
#include <string_view>

namespace trivet {

struct JsonLimits {
  int64_t nesting;
  /// In one object.
  int64_t keys;
  /// In the whole text.
  int64_t values;
};

/// Throws "`what` is nested deeper than..." and the like. Call it before parsing, since a parsed value takes
/// up to a hundred times the memory of its text, and copying or printing one recurses.
void check_json_limits(std::string_view text, std::string_view what, const JsonLimits& limits);

/// The largest tokenizer.json files have about two million values.
inline constexpr JsonLimits kModelJsonLimits{.nesting = 100, .keys = 1 << 22, .values = 1 << 23};

}  // namespace trivet
