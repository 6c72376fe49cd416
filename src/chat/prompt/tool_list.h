// How a prompt presents the tools. Calls are checked against the client's own schemas, whatever is shown
// here.
#pragma once

#include <span>
#include <string>

#include "chat/dialect.h"
#include "chat/prompt/fixups.h"
#include "chat/tools/tools.h"
#include "text/jinja/value.h"

namespace trivet {

/// The template's variable `tools`.
jinja::Value tool_values(std::span<const Tool> tools, Fixups fixups);

/// The text of a system message, for a template that does not list tools.
std::string describe_tools(std::span<const Tool> tools, const Dialect& dialect);

}  // namespace trivet
