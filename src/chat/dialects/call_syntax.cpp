#include "chat/dialects/call_syntax.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

namespace trivet {

std::string spelled(std::string_view tag) {
  std::string text(tag);
  std::ranges::replace(text, '*', '0');
  return text;
}

std::string CallSyntax::write(std::span<const ToolCall> calls) const {
  using Grouping = CallFrame::Grouping;
  const bool is_list = frame_.grouping == Grouping::List;
  const std::string open = spelled(frame_.block_open) + (is_list ? "[" : "");
  const std::string close = (is_list ? "]" : "") + spelled(frame_.block_close);
  const std::string between = frame_.grouping == Grouping::BlockPerCall ? close + "\n" + open
                              : is_list                                 ? ", "
                                                                        : "\n";
  std::string text;
  for (const auto& [name, arguments] : calls) {
    const SharedJson call = parse_client_json(R"({"arguments": )" + arguments + "}", "arguments");
    text += (text.empty() ? open : between) + write_call(name, call->at("arguments"));
  }
  return calls.empty() ? text : text + close;
}

std::string CallSyntax::markup() const { return write(std::array{ToolCall{"f", R"({"a": "", "b": 0})"}}); }

}  // namespace trivet
