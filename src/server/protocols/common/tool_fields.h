#pragma once

#include <string>
#include <vector>

#include "chat/tools/tools.h"
#include "text/json/fields.h"

namespace trivet {

/// Reads a tool's name, description and schema: from the entry itself, or from its member "function".
Tool read_function_tool(const Fields& entry);
/// Reads the list `tools` of a chat. Those that would run on the server, such as web search, are left out.
std::vector<Tool> read_function_tools(const Fields& body);
/// Agents offer web search beside their own tools, and can do without it. A request whose `tools` were all
/// left out is about nothing else, and the model would make the results up. So this refuses it.
void refuse_only_hosted_tools(const Fields& body, const std::vector<Tool>& tools);

/// How the result of a search for tools tells the model of a deferred one.
std::string describe_found_tool(const Tool& tool);

/// Reads `tool_choice` and `parallel_tool_calls`, in OpenAI's two forms or in Anthropic's.
ToolOffer read_tool_choice(const Fields& body, std::vector<Tool> tools);

}  // namespace trivet
