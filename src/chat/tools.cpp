#include "chat/tools.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace trivet {
namespace {

Tool read_tool(const Fields& entry) {
  if (entry.text("type", "function") != "function") entry.refuse("type", "must be 'function'");
  const Fields function = entry.object("function");
  const std::string name = function.text("name");
  if (name.empty() || name.find_first_of(" \t\r\n\"\\<>") != std::string::npos) {
    function.refuse("name", "must be a word, without spaces, quotes or angle brackets");
  }
  const Json* parameters = function.find("parameters");
  if (parameters != nullptr && !parameters->is_object())
    function.refuse("parameters", "must be a JSON schema");
  const Json none{{"type", "object"}, {"properties", Json::object()}};
  return {name, std::make_shared<const Json>(parameters != nullptr ? *parameters : none),
          function.flag("strict", false)};
}

}  // namespace

const Tool* ToolOffer::find(std::string_view name) const {
  const auto found = std::ranges::find(tools, name, &Tool::name);
  return found != tools.end() ? &*found : nullptr;
}

ToolOffer read_tool_offer(const Fields& request) {
  ToolOffer offer{.allows_several = request.flag("parallel_tool_calls", true)};
  for (size_t i = 0; i < request.list("tools").size(); ++i)
    offer.tools.push_back(read_tool(request.item("tools", i)));

  const Json* choice = request.find("tool_choice");
  if (choice == nullptr || *choice == "auto") return offer;
  if (*choice == "none") return {};
  if (choice->is_object()) {
    offer.chosen = request.object("tool_choice").object("function").text("name");
    if (offer.find(offer.chosen) == nullptr)
      request.refuse("tool_choice", "names a function that is not among the tools");
    offer.allows_several = false;
  } else if (*choice != "required") {
    request.refuse("tool_choice", "must be 'none', 'auto', 'required' or a function");
  }
  if (offer.tools.empty()) request.refuse("tool_choice", "asks for a call, but there are no tools");
  offer.must_call = true;
  return offer;
}

}  // namespace trivet
