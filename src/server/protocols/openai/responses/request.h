#pragma once

#include "chat/request.h"
#include "server/protocols/openai/responses/tools_request.h"
#include "text/json/fields.h"

namespace trivet {

struct ResponseRequest {
  ChatRequest chat;
  /// Its functions have moved to `chat`.
  ResponseTools tools;
  /// The client asks for a summary of the reasoning, and gets all of it in that place.
  bool wants_summary = false;
};

/// Reads the body of a request to the Responses API. Throws a FieldError for a member that has no sensible
/// reading, or that needs what a server stores or runs.
ResponseRequest read_response_request(const Fields& body);

}  // namespace trivet
