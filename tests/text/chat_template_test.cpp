#include "chat/prompt/chat_template.h"

#include <gmock/gmock.h>

#include <random>

#include "base/error.h"
#include "chat/chat_format.h"
#include "files/vocabulary/keys.h"
#include "fixtures/toy_vocabulary.h"
#include "support/repeated.h"
#include "text/small_stack.h"

namespace trivet {
namespace {

namespace keys = tokenizer_keys;
using testing::HasSubstr;
using testing::ThrowsMessage;

void expect_failure(const std::string& source, const char* cause) {
  EXPECT_THAT([&] { ChatTemplate(source, {}).render_json("[]"); }, ThrowsMessage<Error>(HasSubstr(cause)))
      << source.substr(0, 200);
}

std::vector<Token> prompt_for(const Metadata& metadata, const std::string& question) {
  const Tokenizer tokenizer(metadata);
  return ChatFormat(tokenizer, metadata).prepare({.messages = {{Role::User, question}}}).prompt;
}

TEST(ChatTemplate, BosIsNeitherDoubledNorMissing) {
  for (Metadata metadata : {toy_byte_level("llama-bpe"), toy_sentence_piece()}) {
    for (const bool model_adds : {false, true}) {
      for (const bool template_adds : {false, true}) {
        metadata.set(keys::kAddBos, model_adds);
        metadata.set(keys::kChatTemplate, std::string(template_adds ? "{{ bos_token }}" : "") + "<|user|>");
        const auto expected =
            model_adds || template_adds ? std::vector{kToyBos, kToyUser} : std::vector{kToyUser};
        EXPECT_EQ(prompt_for(metadata, ""), expected);
      }
    }
  }
}

TEST(ChatTemplate, ATokenThatTheVocabularyLacksIsEmpty) {
  EXPECT_EQ(ChatTemplate("{{ bos_token + 'a' + eos_token }}", {}).render_json("[]").bytes(), "a");
}

TEST(ChatTemplate, AMessageCannotSpellAControlToken) {
  Metadata metadata = toy_byte_level("qwen2");
  metadata.set(keys::kChatTemplate,
               std::string("{% for m in messages %}<|{{ m.role }}|>a{{ m.content }}{% endfor %}"));
  std::vector<Token> expected = Tokenizer(metadata).encode("aa</s>\xFF", {.parse_special = false});
  expected.insert(expected.begin(), kToyUser);
  EXPECT_EQ(prompt_for(metadata, "a</s>\xFF"), expected);
}

TEST(ChatTemplate, AModelMayHaveNoneOrASecondForTools) {
  Metadata metadata = toy_byte_level("qwen2");
  EXPECT_FALSE(ChatTemplate::of(metadata).has_value());
  metadata.set(keys::kChatTemplate, std::string("\r\n"));
  EXPECT_FALSE(ChatTemplate::of(metadata).has_value());
  metadata.set(keys::kChatTemplate, std::string("{{ add_generation_prompt }} {{ enable_thinking }}"));
  metadata.set(keys::kToolTemplate, std::string("{{ tools }}"));
  const ChatTemplate chat = ChatTemplate::of(metadata).value();
  EXPECT_EQ(chat.render_json("[]").bytes(), "True ");
  EXPECT_EQ(chat.render_json("[]", {false, R"({"enable_thinking": false})"}).bytes(), "False False");
  EXPECT_EQ(chat.render_json("[]", {.variables = R"({"tools": [1]})"}).bytes(), "[1]");
}

TEST(ChatTemplate, NamesWhatIsWrongWithItsJson) {
  const ChatTemplate chat("", {});
  EXPECT_THAT([&] { chat.render_json("{}"); }, ThrowsMessage<Error>(HasSubstr("must be a JSON list")));
  EXPECT_THAT([&] { chat.render_json("[1,"); }, ThrowsMessage<Error>(HasSubstr("column 4")));
  EXPECT_THAT([&] { chat.render_json(repeated("[", 1'000'000)); }, ThrowsMessage<Error>(HasSubstr("deeper")));
  EXPECT_THAT([&] { chat.render_json("[]", {.variables = "[]"}); },
              ThrowsMessage<Error>(HasSubstr("JSON object")));
}

TEST(ChatTemplate, NestingIsLimited) {
  run_with_stack(4 << 20, [] {
    for (const char* opener : {"(", "[", "-", "not ", "f(", "1 if 1 else ", "x is f "}) {
      expect_failure("{{ " + repeated(opener, 50'000) + "1 }}", "line 1");
    }
    for (const char* suffix : {".a", "|e", "()", " if 1"}) {
      expect_failure("{{ x" + repeated(suffix, 50'000) + " }}", "deeper than 100");
    }
    expect_failure(repeated("{% if 1 %}", 50'000), "deeper than 100");
    expect_failure("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "deeper than 1000");
    expect_failure("{% set s = namespace(x=1) %}{% for i in range(999) %}{% set s.x = [s.x] %}{% endfor %}",
                   "deeper than 100");
  });
}

TEST(ChatTemplate, WorkAndSizeAreLimited) {
  expect_failure("{% for i in range(9999) %}{% for j in range(9999) if 0 %}{% endfor %}{% endfor %}",
                 "4000000 steps");
  expect_failure("{{ 'a' * 2 ** 62 }}", "64 MiB");
  expect_failure("{% for i in range(99) %}{{ 'a' * 1000000 }}{% endfor %}", "64 MiB");
  expect_failure("{% set s = namespace(x=1) %}{% for i in range(60) %}{% set s.x = [s.x, s.x] %}{% endfor %}",
                 "64 MiB");
  expect_failure("{{ 2 ** 64 }}", "64 bits");
}

TEST(ChatTemplate, ADamagedTemplateRendersOrThrowsAnError) {
  const std::string source =
      R"({% macro f(a, b=2) -%}{{ a[1:] | tojson(indent=b) ~ '\x41{}%s'.format(1.5e3) % {'k': (1,)}.k }}{% endmacro %})"
      R"({# c #}{% for m in messages if m.role is not none %}{{ f(m.content.split('b', 0x1)) }}{% raw %}{{{% endraw %})"
      R"({% else %}{% set x | trim %}{{ -1 // 2 }}{% endset %}{% endfor %})";
  constexpr std::string_view kMessages = R"([{"role": "user", "content": "abc"}])";
  std::mt19937 random(7);
  int rendered = 0;
  for (int round = 0; round < 3000; ++round) {
    std::string damaged = source;
    damaged.replace(random() % source.size(), random() % 4,
                    source.substr(random() % source.size(), random() % 4));
    try {
      ChatTemplate(damaged, {}).render_json(kMessages);
      ++rendered;
    } catch (const Error& error) {
      ASSERT_THAT(error.what(), HasSubstr("line 1: ")) << damaged;
    }
  }
  EXPECT_GT(rendered, 100);
}

}  // namespace
}  // namespace trivet
