#pragma once

#include <optional>
#include <string_view>

#include "server/http/exchange.h"

namespace trivet {

/// The chat page's file at this path, if there is one. Those in files/ are built into the program.
std::optional<HttpResponse> page_response(std::string_view path);

}  // namespace trivet
