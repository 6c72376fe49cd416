#pragma once

#include <optional>

#include "text/jinja/value.h"
#include "text/strings/marked_text.h"

namespace trivet::jinja {

struct JsonStyle {
  bool ascii_only = false;
  bool sort_keys = false;
  /// With this, each item has a line of its own.
  std::optional<MarkedText> indentation;
  MarkedText comma{", "};
  MarkedText colon{": "};
};

/// Python's json.dumps.
MarkedText to_json(const Value& value, const JsonStyle& style);

}  // namespace trivet::jinja
