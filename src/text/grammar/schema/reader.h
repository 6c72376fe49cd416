#pragma once

#include <string>

#include "text/grammar/schema/subschema.h"

namespace trivet::json_schema {

/// Adds the subschemas of `schema` to an empty store, the root first. Returns the first error, or "". An
/// error leaves some keywords of one subschema unread; the others can still be used.
std::string read_schema(const Json& schema, const std::string& path, SubschemaStore& store);

}  // namespace trivet::json_schema
