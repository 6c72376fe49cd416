// Calls whose arguments have tags, with the mistakes that models make.
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "chat/reply_replay.h"

namespace trivet {
namespace {

const std::string kXmlStart = "<tool_call>\n<function=f>\n";
const std::string kXmlEnd = "</function>\n</tool_call>";

std::string xml_argument(const std::string& key, const std::string& value) {
  return "<parameter=" + key + ">\n" + value + "\n</parameter>\n";
}

Reply xml_reply(const std::string& text, ReplyEnd end = ReplyEnd::Finished) {
  return replay(ToyTemplate::Qwen35, "</think>" + text, kOneTool, end);
}

TEST(TaggedCall, TheSchemaTellsAnArgumentsType) {
  for (const auto& [key, written, meant] : std::vector<std::array<std::string, 3>>{
           {"text", "42", R"("42")"},
           {"text", R"("quoted")", R"("\"quoted\"")"},
           {"count", " 123456789012345678901 ", "123456789012345678901"},
           {"count", "many", R"("many")"},
           {"flag", "True", "true"},
           {"list", "['a', None, 0.10, '</parameter>']", R"(["a",null,0.10,"</parameter>"])"},
           {"maybe", "null", "null"},
           {"maybe", "1.10", R"("1.10")"},
           {"any", R"({"a": 10000000000000000001})", R"({"a":10000000000000000001})"},
           {"any", "{a: 1}", R"("{a: 1}")"},
           {"mixed", "1", R"("1")"},
           {"mixed", "2", "2"},
           {"unlisted", "", R"("")"}}) {
    EXPECT_EQ(xml_reply(kXmlStart + xml_argument(key, written) + kXmlEnd),
              as_call("{\"" + key + "\":" + meant + "}"));
  }
}

TEST(TaggedCall, AValueMayHoldAnyTags) {
  const std::string example = kXmlStart + xml_argument("count", "2") + kXmlEnd;
  for (const std::string& value : std::vector<std::string>{
           "\n  a\n", " a\n</tool_call>\n", "It ends with </parameter> here.", "It ends with </parameter>",
           "a\n</parameter>\nb", "Write <parameter=count> so.",
           "<parameter name=\"x\">\n</parameter>\n<other/>", "<|user|> <<|user|>", "</function>",
           "<body>a</body>", "a\n</parameter>\n" + kXmlEnd + "\nb", example,
           example + "\n" + example + "\nSo."}) {
    EXPECT_EQ(xml_reply(kXmlStart + xml_argument("body", value) + xml_argument("count", "1") + kXmlEnd),
              as_call(R"({"body":)" + json_text(value) + R"(,"count":1})"));
    EXPECT_EQ(xml_reply(kXmlStart + xml_argument("body", value) + kXmlEnd),
              as_call(R"({"body":)" + json_text(value) + "}"));
  }
}

TEST(TaggedCall, MissingDoubledAndMisplacedTagsAreRepaired) {
  const std::string text = xml_argument("text", "a");
  const std::string count = xml_argument("count", "1");
  for (const std::string& written : std::vector<std::string>{
           "<function=f>\n" + text + count + kXmlEnd, "<function=f>\n" + text + count + "</function>",
           kXmlStart + text + count + "</tool_call>", kXmlStart + text + count,
           kXmlStart + "<parameter=text>\na\n" + count + kXmlEnd,
           kXmlStart + "<parameter=text>\na\n</text>\n" + count + kXmlEnd,
           kXmlStart + text + "<parameter=count>\n1\n" + kXmlEnd,
           kXmlStart + text + "<parameter=count>\n1\n</function>\n</parameter>\n</tool_call>",
           kXmlStart + text + "</function>\n" + count + kXmlEnd,
           kXmlStart + text + count + "</tool_call>\n</function>",
           "<tool_call>\n" + kXmlStart + "<function=f>\n<parameter=text>\n" + text + "</parameter>\n" +
               count + kXmlEnd + "\n</tool_call>",
           kXmlStart + text + count + text + kXmlEnd, "<tool_call>\n<function=f\n" + text + count + kXmlEnd,
           "<tool_call><function=\"f\"><parameter=\"text\">a</parameter>" + count + kXmlEnd,
           R"(<tool_call>{"name": "f", "arguments": {"text": "a", "count": 1}}</tool_call>)"}) {
    EXPECT_EQ(xml_reply(written), as_call(R"({"text":"a","count":1})")) << written;
  }
}

TEST(TaggedCall, WithinALineTheOpeningTagMayBeMissingIfTheClosingOneIsThere) {
  const std::string call = "<function=f>\n" + xml_argument("text", "a");
  EXPECT_EQ(xml_reply("So:" + call + kXmlEnd), (Reply{"", "So:", {{"f", R"({"text":"a"})"}}}));
  for (const std::string& written : {"So:" + call + "</function>", "So: `" + call + kXmlEnd})
    EXPECT_EQ(xml_reply(written), as_answer(written));
}

TEST(TaggedCall, WhatHasSeveralReadingsStaysText) {
  const std::string text = xml_argument("text", "a");
  for (const std::string& written : std::vector<std::string>{
           kXmlStart + text + xml_argument("text", "b") + kXmlEnd,
           kXmlStart + text + "<paramter=count>\n1\n</parameter>\n" + kXmlEnd,
           kXmlStart + text + "And now:\n" + xml_argument("count", "1") + kXmlEnd,
           kXmlStart + "<parameter=text>\nab",
           kXmlStart + "<parameter=text>\na\n" + kXmlStart + text + kXmlEnd,
           kXmlStart + xml_argument("list", "[1, 2") + kXmlEnd, "<function=g>\n" + text + "</function>",
           "Write <function=f></function>.", "```\n<function=f>\n" + text + "</function>\n```"}) {
    EXPECT_EQ(xml_reply(written), as_answer(written));
  }
}

TEST(TaggedCall, ACallThatAValueQuotesIsNoCallWhenTheValueIsCut) {
  const std::string written =
      kXmlStart + "<parameter=body>\nSo:\n" + kXmlStart + xml_argument("text", "a") + kXmlEnd;
  EXPECT_EQ(xml_reply(written, ReplyEnd::CutShort), as_answer(written));
}

TEST(TaggedCall, TextMayStandBetweenCalls) {
  const std::string call = kXmlStart + xml_argument("text", "a") + kXmlEnd;
  const ToolCall parsed{"f", R"({"text":"a"})"};
  EXPECT_EQ(xml_reply(call + "\nAnd then:\n" + call + "\nDone."),
            (Reply{"", "And then:\nDone.", {parsed, parsed}}));
  EXPECT_EQ(xml_reply(call + "\n<tool_c", ReplyEnd::CutShort), (Reply{"", "<tool_c", {parsed}}));
}

TEST(TaggedCall, GlmMayLeaveOutAValuesTags) {
  for (const std::string arguments :
       {"<arg_key>text</arg_key> a</arg_value>", "\n<arg_key>text</arg_key>\n<arg_value> a"})
    EXPECT_EQ(replay(ToyTemplate::Glm, "<tool_call>f" + arguments + "</tool_call>"),
              as_call(R"({"text":" a"})"));
  EXPECT_EQ(replay(ToyTemplate::Glm, "<tool_call>f</tool_call>"), as_call("{}"));
}

TEST(TaggedCall, NoTagCountsInACdataSection) {
  const std::string start = R"(<function name="f"><param name="any"><![CDATA[)";
  for (const std::string value :
       {"42", "\n a[b[0]]> é\n", R"(</param><param name="count">2</param></function>)"}) {
    EXPECT_EQ(replay(ToyTemplate::MiniCpm5,
                     start + value + R"(]]></param><param name="count">1</param></function>)"),
              as_call(R"({"any":)" + json_text(value) + R"(,"count":1})"));
  }
  const std::string unclosed = start + "a</param></function>";
  EXPECT_EQ(replay(ToyTemplate::MiniCpm5, unclosed), as_answer(unclosed));
}

std::string dsml_invoke(const std::string& key, const std::string& is_string, const std::string& value) {
  return "<｜DSML｜invoke name=\"f\">\n<｜DSML｜parameter name=\"" + key + "\" string=\"" + is_string +
         "\">" + value + "</｜DSML｜parameter>\n</｜DSML｜invoke>\n";
}

TEST(TaggedCall, DeepSeeksTagsTellTheTypeAndOneBlockHoldsSeveralCalls) {
  const std::string open = "<｜DSML｜tool_calls>\n";
  const std::string close = "</｜DSML｜tool_calls>";
  EXPECT_EQ(
      replay(ToyTemplate::DeepSeek4, "Hm.</think>Wait.\n\n" + open + dsml_invoke("any", "true", "1\n") +
                                         dsml_invoke("any", "false", "1") +
                                         dsml_invoke("text", "true", close) + close),
      (Reply{"Hm.",
             "Wait.",
             {{"f", R"({"any":"1\n"})"}, {"f", R"({"any":1})"}, {"f", R"({"text":")" + close + "\"}"}}}));
  EXPECT_EQ(replay(ToyTemplate::DeepSeek4, "</think>" + dsml_invoke("count", "false", "1")),
            as_call(R"({"count":1})"));
}

}  // namespace
}  // namespace trivet
