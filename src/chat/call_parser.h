#pragma once

#include <string_view>
#include <vector>

#include "chat/dialect.h"
#include "chat/tools.h"

namespace trivet {

/// The calls in the text between a syntax's tags. Empty if that text is malformed.
std::vector<ToolCall> parse_calls(std::string_view text, CallSyntax syntax, const ToolOffer& offer);

/// Whether XML and DSML calls write this parameter of a tool as plain text, and not as JSON.
bool is_plain_text(const Tool& tool, const Json& parameter);

inline constexpr std::string_view kWhiteSpace = " \t\r\n";

}  // namespace trivet
