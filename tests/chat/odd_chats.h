// Requests with the histories and tool lists that real clients send. Every text that must reach the prompt is
// a word that starts with "say".
#pragma once

#include <string>
#include <vector>

namespace trivet {

/// Each is a JSON list of messages in OpenAI's form.
std::vector<std::string> odd_histories();
/// The same, with roles and ids drawn from the seed.
std::string random_history(unsigned seed);
/// Each is a JSON list of tools.
std::vector<std::string> odd_tool_lists();
/// The tools that the histories call.
std::string plain_tool_list();

}  // namespace trivet
