#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "text/json/json.h"

namespace trivet {

struct Tool {
  std::string name;
  /// A JSON schema for an object.
  std::shared_ptr<const Json> parameters;
  /// Its calls must meet the schema even where none is forced.
  bool is_strict = false;
  std::string description;
  /// What errors call `parameters`: its path in the client's request.
  std::string parameters_field;
  /// It may be called, but the prompt's list leaves it out. A search for tools describes it in its result,
  /// and so the start of the prompt stays as it is in the cache.
  bool is_deferred = false;
};

struct ToolCall {
  std::string name;
  /// A JSON object, as text.
  std::string arguments;

  bool operator==(const ToolCall&) const = default;
};

/// A request's tools, and its `tool_choice`.
struct ToolOffer {
  /// Empty if `tool_choice` is "none".
  std::vector<Tool> tools;
  bool must_call = false;
  /// The tool that must be called, or empty.
  std::string chosen;
  bool allows_several = true;

  /// Null if there is none of this name.
  const Tool* find(std::string_view name) const;
};

}  // namespace trivet
