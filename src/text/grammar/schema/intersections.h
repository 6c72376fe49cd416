#pragma once

#include "text/grammar/schema/subschema.h"

namespace trivet::json_schema {

/// Zod writes an intersection of objects as an 'allOf' whose parts forbid each other's members. Where no
/// object could meet that, each part is made to list the members of all, which is what the intersection
/// means. One part may be a union of objects.
void join_closed_objects(Subschema& whole, SubschemaStore& store);

}  // namespace trivet::json_schema
