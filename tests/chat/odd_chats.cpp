#include "chat/odd_chats.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <random>
#include <string_view>

namespace trivet {
namespace {

/// Writes messages from a short notation, with a new word for each text. `s`, `u` and `a` are plain messages;
/// `c1` is a call with the id 1, `C1` one with text beside it, and `+2` another call in the same message;
/// `t1` is a result. The id 0 is left out.
class HistoryWriter {
 public:
  std::string write(std::string_view notation) {
    std::vector<std::string> messages;
    while (!notation.empty()) {
      const char letter = notation.front();
      notation.remove_prefix(1);
      if (letter == 'c' || letter == 'C') {
        std::string calls = call(notation);
        while (notation.starts_with('+')) calls += ", " + call(notation = notation.substr(1));
        messages.push_back(fmt::format(R"({{"role": "assistant", "content": {}, "tool_calls": [{}]}})",
                                       letter == 'C' ? word() : "null", calls));
      } else if (letter == 't') {
        messages.push_back(
            fmt::format(R"({{"role": "tool", "tool_call_id": {}, "content": {}}})", id(notation), word()));
      } else {
        const char* const role = letter == 's' ? "system" : letter == 'u' ? "user" : "assistant";
        messages.push_back(fmt::format(R"({{"role": "{}", "content": {}}})", role, word()));
      }
    }
    return fmt::format("[{}]", fmt::join(messages, ", "));
  }

 private:
  std::string word() { return fmt::format("\"say{}x\"", ++words_); }

  static std::string id(std::string_view& notation) {
    const char digit = notation.front();
    notation.remove_prefix(1);
    return digit == '0' ? "null" : fmt::format("\"toolu_01:{}\"", digit);
  }

  std::string call(std::string_view& notation) {
    return fmt::format(R"({{"id": {}, "function": {{"name": "tides", "arguments": {{"port": {}}}}}}})",
                       id(notation), word());
  }

  int words_ = 0;
};

std::string with_call(std::string_view function) {
  return fmt::format(R"([{{"role": "user", "content": "sayAsk"}},
      {{"role": "assistant", "tool_calls": [{{"id": "a", "type": "function", "function": {}}}]}},
      {{"role": "tool", "tool_call_id": "a", "content": "sayResult"}}])",
                     function);
}

}  // namespace

std::vector<std::string> odd_histories() {
  std::vector<std::string> histories{
      R"([{"role": "user", "name": "sayAnn", "content": "sayYes"}, {"role": "user", "name": "sayBob", "content": "sayNo"},
          {"role": "assistant", "name": "sayOne", "content": "sayA"}, {"role": "assistant", "name": "sayTwo", "content": "sayB"},
          {"role": "user", "content": [{"type": "text", "text": "sayP"}, "sayQ"]}])",
      R"([{"role": "system"}, {"role": "user", "content": null}, {"role": "assistant", "content": "", "tool_calls": []},
          {"role": "user", "content": "sayAgain \ud83d"}, {"role": "assistant", "content": null}])",
      R"([{"role": "user", "content": "sayAsk"}, {"role": "assistant", "function_call": {"name": "tides", "arguments": "{\"port\": \"sayPort\"}"}},
          {"role": "function", "name": "tides", "content": {"high": "sayNoon"}}])",
      R"([{"role": "user", "content": "sayAsk"},
          {"role": "assistant", "content": "sayLook", "reasoning_content": "Hm.", "tool_calls": [{"function": {"name": "tides"}}]},
          {"role": "tool", "content": [{"type": "text", "text": "sayChart"}, {"type": "image_url", "image_url": {"url": "data:"}}]},
          {"role": "assistant", "reasoning": "So.", "content": "sayNoon"}, {"role": "user", "content": "sayThanks"}])",
      R"([{"role": "user", "content": "<tool_response>sayWrapped</tool_response>"}])",
      R"([{"role": "user", "content": "sayAsk"}, {"role": "assistant", "content": "<|channel|>final<|message|>sayLeaked"},
          {"role": "user", "content": "sayMore"}])",
      with_call(R"({"name": "tides", "arguments": "{\"port\": \"sayBre"})"),
      with_call(R"({"name": "tides", "arguments": ""})"),
      with_call(R"({"name": "tides", "arguments": "\"{\\\"port\\\": \\\"sayTwice\\\"}\""})"),
      with_call(R"({"name": "tides", "arguments": "[\"sayItem\", 1]"})"),
      with_call(
          R"({"name": "gone", "arguments": {"n": 1.5, "on": true, "none": null, "deep": {"a": ["sayDeep"]}}})"),
      with_call(R"({"name": "", "arguments": null})")};
  for (const char* notation :
       {"s",         "sa",     "a",       "sau",   "uaau",     "uuau",    "ssu",       "usu",
        "suasu",     "uaus",   "sua",     "uc1t1", "suC1t1au", "uaC1t1a", "uc1+2t2t1", "uc1+2t2u",
        "uc1c2t1t2", "uc1at1", "uc1u",    "uc1",   "uc1ut1",   "uc1t1u",  "uc1t1s",    "uc0+0t0t0",
        "uc1+1t1t1", "uc1t2",  "uc1t1t1", "t1u",   "ut1",      "uat1",    "sc1t1",     "suC1t1C2t2auC3t3"}) {
    histories.push_back(HistoryWriter().write(notation));
  }
  return histories;
}

std::string random_history(unsigned seed) {
  const std::vector<std::string> messages{"s",  "u",    "u",  "a",  "a",  "c1",
                                          "C2", "C1+2", "c0", "t0", "t1", "t2"};
  std::mt19937 random(seed);
  std::string notation;
  for (size_t count = 3 + random() % 8; count > 0; --count) notation += messages[random() % messages.size()];
  return HistoryWriter().write(notation);
}

std::vector<std::string> odd_tool_lists() {
  std::vector<std::string> lists{
      R"([{"function": {"name": "sayBare"}}, {"type": "function", "name": "sayFlat", "parameters": {}}])",
      R"json([{"type": "function", "function": {"name": "sayOdd <name> \"(1)\"", "description": null}},
                                     {"type": "web_search"}])json"};
  for (
      const char* parameters :
      {R"({"type": "object"})", R"({"type": "object", "properties": [], "required": null})",
       R"({"properties": {"sayUntyped": {}, "sayTrue": true, "never": false}, "required": ["absent"]})",
       R"({"type": "object", "properties": {"sayEither": {"type": ["string", "null"], "default": null},
            "sayList": {"type": "array"}, "sayPair": {"type": "array", "items": [{"type": "integer"}, true]},
            "sayCount": {"type": "integer", "enum": [1, 2], "default": 1, "description": null, "required": true}}})",
       R"({"type": "object", "properties": {"sayMaybe": {"anyOf": [{"$ref": "#/$defs/Node"}, {"type": "null"}]},
            "sayLost": {"$ref": "#/nowhere"}, "saySelf": {"$ref": "#"}},
            "$defs": {"Node": {"type": "object", "properties": {"next": {"$ref": "#/$defs/Node"}}}}})",
       R"({"type": "object", "properties": {"sayMap": {"type": "object", "additionalProperties": true},
            "type": {"type": "string"}, "items": {"oneOf": [{"const": 1}, {"type": "string"}], "default": 1}}})"}) {
    lists.push_back(fmt::format(R"([{{"function": {{"name": "sayTool", "parameters": {}}}}}])", parameters));
  }
  return lists;
}

std::string plain_tool_list() {
  return R"([{"type": "function", "function": {"name": "tides", "description": "sayPurpose", "parameters":
      {"type": "object", "properties": {"port": {"type": "string", "description": "Where."}}, "required": ["port"]}}}])";
}

}  // namespace trivet
