#include "server/protocols/common/whole_calls.h"

#include <nlohmann/json.hpp>
#include <utility>

#include "chat/prompt/past_arguments.h"

namespace trivet {

std::optional<ToolCall> WholeCalls::add(const ReplyEvent& event) {
  if (event.kind == ReplyEvent::Kind::CallStart) call_ = {event.text, ""};
  if (event.kind == ReplyEvent::Kind::CallArguments) call_.arguments += event.text;
  if (event.kind != ReplyEvent::Kind::CallEnd) return std::nullopt;
  return std::exchange(call_, {});
}

Json arguments_json(std::string_view arguments) {
  // `verbatim_json_text` prints the bytes of a binary value as they are. In JSON, a raw line break can only
  // be white space, and here it would end the event.
  std::string text = arguments_object(arguments);
  std::erase_if(text, [](char c) { return c == '\n' || c == '\r'; });
  return Json::binary({text.begin(), text.end()});
}

}  // namespace trivet
