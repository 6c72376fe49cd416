// Calls whose arguments are JSON or much like it, with the mistakes that models make.
#include <gtest/gtest.h>

#include "chat/reply_replay.h"

namespace trivet {
namespace {

std::string in_call_tags(const std::string& body) { return "<tool_call>\n" + body + "\n</tool_call>"; }
std::string with_arguments(const std::string& json) {
  return in_call_tags(R"({"name": "f", "arguments": )" + json + "}");
}

TEST(JsonCall, ArgumentsKeepTheirDigitsAndOrder) {
  const std::string arguments = R"({"z":123456789012345678901,"a":[0.12345678901234567891,-1E+999,1.0,{}]})";
  EXPECT_EQ(replay(ToyTemplate::Qwen3, with_arguments(arguments)), as_call(arguments));
}

TEST(JsonCall, ValuesWithOneReadingAreRepaired) {
  for (const auto& [written, meant] : std::vector<std::pair<std::string, std::string>>{
           {R"({"text": "</tool_call>\u00e9\ud83d\ude00\/"})", R"({"text":"</tool_call>é😀/"})"},
           {R"("{\"count\": 10000000000000000001}")", R"({"count":10000000000000000001})"},
           {"{\"text\": \"a\n\tb\"}", R"({"text":"a\n\tb"})"},
           {R"({'text': 'it\'s "so"', list: [True, None,],})",
            R"({"text":"it's \"so\"","list":[true,null]})"},
           {R"({"text": "\d+\.txt"})", R"({"text":"\\d+\\.txt"})"},
           {"null", "{}"}}) {
    EXPECT_EQ(replay(ToyTemplate::Qwen3, with_arguments(written)), as_call(meant));
  }
}

TEST(JsonCall, ValuesWithNoReadingOrSeveralStayText) {
  for (const std::string written :
       {R"({"text": "C:\dir\new"})", R"({"text": "say "hi" now"})", R"({"count": 007})",
        R"({"text": "\ud83d"})", R"({"text": word})", "[1]", R"({"list": [1})"}) {
    EXPECT_EQ(replay(ToyTemplate::Qwen3, with_arguments(written)), as_answer(with_arguments(written)));
  }
}

TEST(JsonCall, MisplacedPartsAreFound) {
  for (const std::string body :
       {R"({"arguments": {"text": "a", "count": 1}, "name": "f"})",
        R"({"name": "f", "args": {"text": "a", "count": 1}})",
        R"({"parameters": {"text": "a", "count": 1}, "name": "functions.f"})",
        R"({"name": "f", "text": "a", "count": 1})",
        R"({"name": "f", "arguments": {"text": "a"}, "count": 1, "id": "call_1"})",
        R"({"type": "function", "function": {"name": "f", "arguments": {"text": "a", "count": 1}}})",
        R"({{"name": "f", "arguments": {"text": "a", "count": 1}}})",
        R"({"name": "f", "arguments": {"text": "a", "count": 1})",
        R"([{"name": "f", "arguments": {"text": "a", "count": 1}}])",
        "```json\n{\"name\": \"f\", \"arguments\": {\"text\": \"a\", \"count\": 1}}\n```",
        "<function=f><parameter=text>a</parameter><parameter=count>1</parameter></function>"}) {
    EXPECT_EQ(replay(ToyTemplate::Qwen3, in_call_tags(body)), as_call(R"({"text":"a","count":1})")) << body;
  }
}

TEST(JsonCall, NoArgumentIsDropped) {
  for (const std::string body :
       {R"({"name": "f", "zone": "a"})", R"({"name": "f", "arguments": {"count": 1}, "count": 2})",
        R"({"name": "f", "arguments": {"text": "a"}}, "count": 1})",
        R"({"name": "f", "arguments": {}, "parameters": {"count": 1}})",
        R"({"name": "f", "arguments": {"count": "no number"})", "{name: f}", R"({"name": "f"} {"count": 1})",
        "{\"name\": \"f\"}\ncount: 1"}) {
    EXPECT_EQ(replay(ToyTemplate::Qwen3, in_call_tags(body)), as_answer(in_call_tags(body)));
  }
}

TEST(JsonCall, TagsMayBeMissingOrDoubled) {
  const std::string call = R"({"name": "f", "arguments": {}})";
  for (const std::string& text : {"<tool_call>" + call, call + "\n</tool_call>",
                                  in_call_tags(in_call_tags(call)), "<tool_call>" + call + "<tool_call>"}) {
    EXPECT_EQ(replay(ToyTemplate::Qwen3, text), as_call("{}")) << text;
  }
  EXPECT_EQ(
      replay(ToyTemplate::Qwen3, "<tool_call>" + call + "\n" + in_call_tags(call + "\n" + call)).calls.size(),
      3U);
  EXPECT_EQ(replay(ToyTemplate::Qwen3, "<tool_call>" + call + "\nWait."),
            (Reply{"", "Wait.", {{"f", "{}"}}}));
}

TEST(JsonCall, TalkOfCallsIsText) {
  const std::string call = R"({"name": "f", "arguments": {}})";
  for (const std::string& text :
       {call, "Write `<tool_call>" + call + "</tool_call>`.", std::string("Use <tool_call> tags."),
        in_call_tags(R"({"name": "f", "arguments": {"text": "a "b" )" + in_call_tags(call) + "\"}}")}) {
    EXPECT_EQ(replay(ToyTemplate::Qwen3, text), as_answer(text));
  }
  const std::string malformed = in_call_tags(R"({"name": "f", "arguments": oops})");
  EXPECT_EQ(replay(ToyTemplate::Qwen3, malformed + "\n" + in_call_tags(call)),
            (Reply{"", malformed, {{"f", "{}"}}}));
}

TEST(JsonCall, WithoutTagsOnlyAToolsNameMakesACall) {
  const std::string call = R"({"name": "f", "parameters": {"count": 1}})";
  EXPECT_EQ(replay(ToyTemplate::Llama3, "<|python_tag|>" + call), as_call(R"({"count":1})"));
  EXPECT_EQ(replay(ToyTemplate::Llama3, call + "; " + call).calls.size(), 2U);
  for (const std::string& text :
       {std::string(R"({"name": "Ada"})"), call.substr(0, 30), call + " is a call.", "So: " + call})
    EXPECT_EQ(replay(ToyTemplate::Llama3, text), as_answer(text));
}

TEST(NamedCall, MistralsFormsAreAllRead) {
  for (const ToyTemplate family : {ToyTemplate::Mistral, ToyTemplate::Nemo}) {
    for (const std::string text :
         {R"([TOOL_CALLS]f[ARGS]{"count": 1})", R"([TOOL_CALLS]f[CALL_ID]a1B2c3D4e[ARGS]{"count": 1})",
          R"([TOOL_CALLS] [{"name": "f", "arguments": {"count": 1}, "id": "a1B2c3D4e"}])"}) {
      EXPECT_EQ(replay(family, text), as_call(R"({"count":1})")) << text;
    }
  }
  EXPECT_EQ(replay(ToyTemplate::Mistral, R"([TOOL_CALLS]f{"text": "[INST][ARGS]"}})"),
            as_call(R"({"text":"[INST][ARGS]"})"));
  const std::string broken = R"([TOOL_CALLS]f[ARGS]{"count": 1}, "text": "a"})";
  EXPECT_EQ(replay(ToyTemplate::Mistral, broken), as_answer(broken));
}

TEST(NamedCall, GemmasStringsHaveNoEscapes) {
  EXPECT_EQ(
      replay(
          ToyTemplate::Gemma4,
          R"(<|tool_call>call:f{text:<|"|>"\n,b:}<tool_call|><|"|>,list:[{k:<|"|>1<|"|>},1]}<tool_call|>)"),
      as_call(R"({"text":"\"\\n,b:}<tool_call|>","list":[{"k":"1"},1]})"));
  const std::string broken = R"(<|tool_call>call:f{text:<|"|>**A:<|"|>** b<|"|>}<tool_call|>)";
  EXPECT_EQ(replay(ToyTemplate::Gemma4, broken), as_answer(broken));
}

TEST(NamedCall, PythonsKeywordsBecomeMembers) {
  EXPECT_EQ(
      replay(ToyTemplate::Lfm2,
             R"(<|tool_call_start|>[f(text="say "hi" now", list=['a', True]), f()]<|tool_call_end|>Wait.)"),
      (Reply{"", "Wait.", {{"f", R"({"text":"say \"hi\" now","list":["a",true]})"}, {"f", "{}"}}}));
  for (const std::string call : {"f(1)", R"x(f(text="print("a")"))x"}) {
    const std::string text = "<|tool_call_start|>[" + call + "]<|tool_call_end|>";
    EXPECT_EQ(replay(ToyTemplate::Lfm2, text), as_answer(text));
  }
}

}  // namespace
}  // namespace trivet
