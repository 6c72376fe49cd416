#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "text/json/json.h"

namespace trivet::json_schema {

/// A place in a schema's JSON.
struct Location {
  const Json* json;
  /// The innermost object around it that has an '$id', or else the root. "#" means that one.
  const Json* resource;
  std::string path;

  Location member(std::string_view name, const Json& value) const;
  Location item(size_t index) const;
};

/// Finds what a '$ref' points to within one schema: by a JSON pointer, an anchor, or an '$id' as it is
/// written.
class References {
 public:
  explicit References(Location root) : root_(std::move(root)) {}

  /// None if nothing, or more than one thing, has that name.
  std::optional<Location> find(const Location& from, std::string_view reference);

 private:
  std::optional<Location> named(const std::string& name);
  void collect_names(const Location& location);

  Location root_;
  /// Locations by id, and by "#" and anchor. Filled on first use.
  std::optional<std::multimap<std::string, Location>> names_;
};

}  // namespace trivet::json_schema
