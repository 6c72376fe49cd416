#pragma once

#include "server/route.h"
#include "text/json/fields.h"

namespace trivet {

/// A job with the fields that chat and text completions have in common, and as yet no prompt. Throws, and
/// names the field, if one is of the wrong type, out of range or not supported.
Job read_openai_job(const Fields& body, const RouteRequest& request);

}  // namespace trivet
