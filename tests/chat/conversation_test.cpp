// What each kind of template makes of the histories that clients send.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "base/file_test.h"
#include "chat/toy_chat.h"
#include "files/vocabulary/keys.h"
#include "support/repeated.h"

namespace trivet {
namespace {

using testing::EndsWith;
using testing::HasSubstr;

/// Takes anything, and writes calls as Qwen3's template does.
const std::string kLenient = R"({% if tools %}{{ tools | tojson }}
{% endif %}{% for m in messages %}{{ m.role }}:
{%- if m.reasoning_content %}<think>{{ m.reasoning_content }}</think>{% endif %}{{ m.content }}
{%- for call in m.tool_calls %}<tool_call>{{ call.function | tojson }}</tool_call>{% endfor %};{% endfor %}
{%- if add_generation_prompt %}assistant:{% endif %})";

std::string refusing(const std::string& condition) {
  return "{% for m in messages %}{% if " + condition +
         " %}{{ raise_exception('no') }}{% endif %}{% endfor %}" + kLenient;
}

const std::string kAlternating = refusing(
    "m.role != 'tool' and not loop.first and m.role == loop.previtem.role"
    " or loop.first and m.role not in ['user', 'system']"
    " or not loop.first and m.role == 'system'");

class ToyChat {
 public:
  explicit ToyChat(const std::string& source) : metadata_(model_with(source)) {}

  std::string prompt(const std::string& messages, const std::string& more = "") const {
    return tokenizer_.decode(prepare(messages, more).prompt);
  }

  Reply reply(const std::string& messages, const std::string& more, const std::string& text) const {
    return read_whole_reply(*prepare(messages, more).reader, tokenizer_.encode(text, {.add_bos = false}));
  }

  const ChatFormat& format() const { return format_; }

 private:
  static Metadata model_with(const std::string& source) {
    Metadata metadata = toy_chat_model(ToyTemplate::WithoutTools);
    metadata.set(tokenizer_keys::kChatTemplate, source);
    return metadata;
  }

  PreparedChat prepare(const std::string& messages, const std::string& more) const {
    return prepare_toy_chat(format_, R"({"messages": [)" + messages + "]" + more + "}");
  }

  Metadata metadata_;
  Tokenizer tokenizer_{metadata_};
  ChatFormat format_{tokenizer_, metadata_};
};

std::string said(const std::string& role, const std::string& text, const std::string& more = "") {
  return R"({"role": ")" + role + R"(", "content": ")" + text + "\"" + more + "}";
}

std::string chat_of(std::initializer_list<std::string> messages) {
  std::string chat;
  for (const std::string& message : messages) chat += (chat.empty() ? "" : ", ") + message;
  return chat;
}

std::string calling(const std::string& arguments) {
  return R"({"role": "assistant", "tool_calls": [{"function": {"name": "f", "arguments": )" + arguments +
         "}}]}";
}

const std::string kAsk = said("user", "U");
const std::string kTwoCalls = R"({"role": "assistant", "tool_calls": [
    {"id": "1", "function": {"name": "f"}}, {"id": "2", "function": {"name": "g"}}]})";
const std::string kFirstResult = said("tool", "F", R"(, "tool_call_id": "1")");
const std::string kSecondResult = said("tool", "G", R"(, "tool_call_id": "2")");
const std::string kCallOfF = R"(<tool_call>{"name": "f", "arguments": {}}</tool_call>)";
const std::string kCallOfG = R"(<tool_call>{"name": "g", "arguments": {}}</tool_call>)";
const std::string kOddOrder = chat_of({said("system", "S"), said("developer", "D"), said("assistant", "A"),
                                       said("assistant", "B"), said("system", "T"), kAsk});

TEST(Conversation, ALenientTemplateGetsTheHistoryAsItIs) {
  EXPECT_EQ(ToyChat(kLenient).prompt(kOddOrder),
            "system:S;system:D;assistant:A;assistant:B;system:T;user:U;assistant:");
}

TEST(Conversation, AStrictTemplateGetsTurnsThatAlternate) {
  EXPECT_EQ(ToyChat(kAlternating).prompt(kOddOrder),
            "system:S\n\nD;user:;assistant:A\n\nB;user:T\n\nU;assistant:");
}

TEST(Conversation, ARoleThatTheTemplateDropsBecomesTheUsers) {
  const ToyChat chat(
      "{% for m in messages if m.role in ['user', 'assistant'] %}{{ m.role }}:{{ m.content }};{% endfor %}");
  EXPECT_EQ(chat.prompt(chat_of({said("system", "S"), kAsk, kFirstResult})),
            "user:S;user:U;user:The tool answered: F;");
}

TEST(Conversation, ALaterTurnKeepsThePrefixOfAnEarlierOne) {
  const ToyChat chat(kAlternating);
  const std::string earlier = chat_of({kOddOrder, calling("\"{\""), said("tool", "F")});
  EXPECT_THAT(chat.prompt(chat_of({earlier, said("assistant", "C"), said("system", "V"), kAsk})),
              testing::StartsWith(chat.prompt(earlier)));
}

TEST(Conversation, EachSpeakerKeepsTheirWords) {
  const std::string votes =
      chat_of({said("user", "yes", R"(, "name": "ann")"), said("user", "no", R"(, "name": "bob")"), kAsk});
  EXPECT_EQ(ToyChat(kLenient).prompt(votes), "user:ann: yes;user:bob: no;user:U;assistant:");
  EXPECT_EQ(ToyChat(kAlternating).prompt(votes), "user:ann: yes\n\nbob: no\n\nuser: U;assistant:");
  EXPECT_EQ(ToyChat("{% for m in messages %}[{{ m.name }}|{{ m.content }}]{% endfor %}").prompt(votes),
            "[ann|yes][bob|no][|U]");
}

TEST(Conversation, AssistantsAreLabelledOnlyIfThereAreSeveral) {
  const ToyChat chat(kLenient);
  const std::string one = chat_of({kAsk, said("assistant", "A", R"(, "name": "poet")"), kAsk});
  EXPECT_THAT(chat.prompt(one), HasSubstr("assistant:A;"));
  EXPECT_THAT(chat.prompt(chat_of({one, said("assistant", "B", R"(, "name": "critic")"), kAsk})),
              HasSubstr("assistant:poet: A;user:U;assistant:critic: B;"));
}

TEST(Conversation, ContentMayBeNullPartsOrData) {
  EXPECT_EQ(ToyChat(kLenient).prompt(R"({"role": "system", "content": null},
      {"role": "user", "content": [{"type": "text", "text": "A"}, {"type": "image_url"}, "B"]},
      {"role": "tool", "content": [{"n": 0.12345678901234567891}]})"),
            "system:;user:A\n[image_url left out: this model reads only text]\nB;"
            R"(tool:[{"n": 0.12345678901234567891}];assistant:)");
}

TEST(Conversation, ArgumentsReachTheTemplateAsAnObject) {
  const ToyChat chat(kLenient);
  const std::vector<std::pair<std::string, std::string>> cases{
      {R"("")", "{}"},
      {R"("null")", "{}"},
      {R"("{\"a\": \"cu")", R"({"arguments": "{\"a\": \"cu"})"},
      {R"("[1]")", R"({"arguments": [1]})"},
      {R"("\"{\\\"a\\\": 1}\"")", R"({"a": 1})"},
      {R"("{\"a\": \"\\ud83d\"}")", "{\"a\": \"\uFFFD\"}"},
      {R"("{\"a\": 123456789012345678901}")", R"({"a": 123456789012345678901})"},
      {R"({"a": [18446744073709551615, 0.12345678901234567891]})",
       R"({"a": [18446744073709551615, 0.12345678901234567891]})"}};
  for (const auto& [given, shown] : cases)
    EXPECT_THAT(chat.prompt(chat_of({kAsk, calling(given)})),
                HasSubstr(R"("arguments": )" + shown + "}</tool_call>"));
}

TEST(Conversation, OtherSpellingsOfARequestGiveTheSamePrompt) {
  const ToyChat chat(kLenient);
  const std::string call = R"({"function": {"name": "f", "arguments": {"n": 123456789012345678901}}})";
  const auto history = [&](const std::string& calls, const std::string& role) {
    return chat_of({kAsk, R"({"role": "assistant", "tool_calls": )" + calls + "}", said(role, "F")});
  };
  const std::string usual = history("[" + call + "]", "tool");
  EXPECT_THAT(chat.prompt(usual), testing::HasSubstr("123456789012345678901"));
  EXPECT_EQ(chat.prompt(history(json_text("[" + call + "]"), "observation")), chat.prompt(usual));
  EXPECT_EQ(
      chat.prompt(usual,
                  R"(, "tools": {}, "tool_choice": {}, "response_format": [], "chat_template_kwargs": [])"),
      chat.prompt(usual));
  EXPECT_EQ(chat.prompt(usual, R"(, "tools": [null])"), chat.prompt(usual));
}

TEST(Conversation, ResultsComeInTheOrderOfTheirCalls) {
  const ToyChat chat(kLenient);
  EXPECT_THAT(chat.prompt(chat_of({kAsk, kTwoCalls, kSecondResult, kFirstResult})),
              EndsWith("tool:F;tool:G;assistant:"));
  EXPECT_THAT(
      chat.prompt(chat_of({kAsk, kTwoCalls, said("function", "G", R"(, "name": "g")"), said("tool", "F")})),
      EndsWith("tool:F;tool:G;assistant:"));
  EXPECT_THAT(chat.prompt(chat_of({kAsk, kTwoCalls, kSecondResult})),
              EndsWith("tool:(no result);tool:G;assistant:"));
}

TEST(Conversation, WhereAMessageHoldsOneCallEachIsFollowedByItsResult) {
  EXPECT_EQ(ToyChat(refusing("m.tool_calls | length > 1"))
                .prompt(chat_of({kAsk, kTwoCalls, kSecondResult, kFirstResult})),
            "user:U;assistant:" + kCallOfF + ";tool:F;assistant:" + kCallOfG + ";tool:G;assistant:");
}

TEST(Conversation, IdsBecomeNineCharactersWhereTheTemplateInsists) {
  const ToyChat chat(refusing("m.role == 'tool' and m.tool_call_id | length != 9") +
                     "{% for m in messages %}{{ m.tool_calls | map(attribute='id') | join(' ') }} {{ "
                     "m.tool_call_id }}{% endfor %}");
  EXPECT_THAT(chat.prompt(chat_of({kAsk, kTwoCalls, kSecondResult, kFirstResult})),
              EndsWith("call00000 call00001  call00000 call00001"));
}

TEST(Conversation, ATemplateWithoutToolsHearsOfThemInPlainMessages) {
  const ToyChat chat("{% for m in messages %}{{ m.role }}:{{ m.content }};{% endfor %}");
  EXPECT_THAT(chat.prompt(chat_of({kAsk, kTwoCalls, kSecondResult, kFirstResult}),
                          R"(, "tools": [{"function": {"name": "f", "description": "Eff"}}])"),
              testing::ContainsRegex(
                  "^system:.*Eff.*user:U.*assistant:<tool_call>.*\"g\".*user:.* f .*F.*user:.* g .*G"));
}

TEST(Conversation, AToolWithAnOddNameIsCalledByAnAlias) {
  const ToyChat chat(kLenient);
  const std::string tools =
      R"(, "tools": [{"function": {"name": "get <it>"}}, {"function": {"name": "get__it_"}}])";
  EXPECT_THAT(chat.prompt(kAsk, tools), HasSubstr(R"("name": "get__it__1")"));
  EXPECT_EQ(chat.reply(kAsk, tools, R"(<tool_call>{"name": "get__it__1", "arguments": {}}</tool_call>)"),
            (Reply{"", "", {{"get <it>", "{}"}}}));
}

TEST(Conversation, ALastAssistantMessageIsContinued) {
  const ToyChat chat(kLenient + "{{ '<think>\\n' if add_generation_prompt }}");
  const auto ending = [&](const std::string& members, const std::string& more = "") {
    return chat.prompt(kAsk + R"(, {"role": "assistant", )" + members + "}", more)
        .substr(sizeof "user:U;assistant");
  };
  EXPECT_EQ(ending(R"("content": "Ahoy ")"), "Ahoy ");
  EXPECT_EQ(ending(R"("content": "Ahoy", "reasoning_content": "Hm")"), "<think>Hm</think>Ahoy");
  EXPECT_EQ(ending(R"("reasoning_content": "Hm")"), "<think>Hm");
  EXPECT_EQ(ending(R"("content": "<think>Hm")"), "<think>Hm");
  EXPECT_EQ(ending(R"("content": "")"), "<think>\n");
  EXPECT_EQ(ending(R"("content": "Ahoy")", R"(, "continue_final_message": false)"),
            "Ahoy;assistant:<think>\n");
}

TEST(Conversation, TheReaderGoesOnWhereTheLastMessageEnds) {
  const ToyChat chat(kLenient);
  EXPECT_EQ(chat.reply(chat_of({kAsk, said("assistant", "Ahoy")}), "", " there"), (Reply{"", " there"}));
  for (const std::string& thought :
       {said("assistant", "<think>Let me"), said("assistant", "", R"(, "reasoning": "Let me")")})
    EXPECT_EQ(chat.reply(chat_of({kAsk, thought}), "", " see</think>Noon"), (Reply{" see", "Noon"}));
}

TEST(Conversation, AnEffortBecomesTheNearestThatTheTemplateTakes) {
  const auto shown = [](const ToyChat& chat, const std::string& effort) {
    return chat.prompt(kAsk, R"(, "reasoning_effort": ")" + effort + "\"");
  };
  const ToyChat strict(
      "{% if reasoning_effort | default('low') not in ['no_think', 'low', 'xhigh'] %}"
      "{{ raise_exception('no') }}{% endif %}{{ reasoning_effort }};");
  const ToyChat lenient("{{ reasoning_effort }} {{ enable_thinking }}");
  EXPECT_EQ(shown(strict, "none") + shown(strict, "medium") + shown(strict, "HIGH") + shown(strict, "odd"),
            "no_think;low;xhigh;;");
  EXPECT_EQ(strict.prompt(kAsk, R"(, "chat_template_kwargs": {"reasoning_effort": "max"})"), "xhigh;");
  EXPECT_EQ(shown(lenient, "none"), "low False");
  EXPECT_EQ(shown(lenient, "high"), "high True");
}

TEST(Conversation, ATagThatTheTemplateRefusesIsHiddenFromItAlone) {
  EXPECT_EQ(ToyChat(refusing("'<x>' in m.content")).prompt(said("user", "a<x>")), "user:a<x>;assistant:");
}

TEST(Conversation, ATemplateThatRefusesEverythingSaysWhy) {
  EXPECT_ERROR(ToyChat(refusing("true")).prompt(kAsk), "refuses this conversation: no");
}

TEST(Conversation, AnOversizedChatIsRefusedBeforeItIsRendered) {
  const ToyChat chat(refusing("true"));
  for (const History& messages : {History{{Role::User, repeated("x", 10'000)}}, History(1000)})
    EXPECT_THROW(chat.format().prepare({.messages = messages, .max_prompt_tokens = 100}), PromptTooLong);
}

TEST(Conversation, ReasoningThatTheTemplateDropsDoesNotCountAgainstTheLimit) {
  const ToyChat chat("{% for m in messages %}{{ m.content.split('</think>')[-1] }}{% endfor %}");
  const History messages{{Role::Assistant, "<think>" + repeated("x", 10'000) + "</think>A"},
                         {Role::User, "U"}};
  EXPECT_LT(chat.format().prepare({.messages = messages, .max_prompt_tokens = 100}).prompt.size(), 5U);
}

}  // namespace
}  // namespace trivet
