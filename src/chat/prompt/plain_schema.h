// Some templates print a tool's schema in a notation of their own, and know only its plainest forms.
#pragma once

#include "text/jinja/value.h"

namespace trivet {

/// A tool's parameters with the type "object" where that was implied, and with {} for a member whose schema
/// is `true`. Some templates silently leave such parameters out.
jinja::Value explicit_parameters(const jinja::Value& schema);

/// The schema with each `$ref` replaced by its target. A reference that is recursive or has no target stays.
jinja::Value inline_references(const jinja::Value& schema);

/// A tool's parameters, in which every schema is an object with one `type` and a `description`, an object's
/// has `properties` that include its `required` ones, and an array's has `items`.
jinja::Value plain_parameters(const jinja::Value& schema);

}  // namespace trivet
